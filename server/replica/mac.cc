#include "server/replica/mac.h"

#include <algorithm>

#include "server/replica/records.pb.h"

namespace pqkx::server::replica {
namespace {

// HKDF's Extract is HMAC-SHA256 under its salt.
noise::Key TagOf(const noise::Key& key, std::string_view name, std::string_view body) {
  return noise::HkdfExtract(key.Expose(),
                            {AsBytes("record"), noise::Sha256({AsBytes(name)}), AsBytes(body)});
}

}  // namespace

bool Mac::SetIdentities(const std::vector<Identity>& identities) {
  const std::vector<Fingerprint> before = std::exchange(fingerprints_, {});
  keys_.clear();
  for (const Identity& identity : identities) {
    if (std::ranges::count(fingerprints_, identity.fingerprint()) > 0) continue;
    fingerprints_.push_back(identity.fingerprint());
    keys_.push_back(noise::HkdfExtract(AsBytes("pqkx/1 replicas"), {identity.Seed().Expose()}));
  }
  return fingerprints_ != before;
}

std::string Mac::Tag(std::string_view name, std::string body) const {
  records::Tagged value;
  for (const noise::Key& key : keys_) {
    value.add_tags(std::string(AsText(TagOf(key, name, body).Expose())));
  }
  value.set_body(std::move(body));
  return value.SerializeAsString();
}

std::optional<Mac::Verified> Mac::Verify(std::string_view name, const std::string& value) const {
  records::Tagged parsed;
  if (!parsed.ParseFromString(value)) return std::nullopt;
  for (const noise::Key& key : keys_) {
    const noise::Key expected = TagOf(key, name, parsed.body());
    for (const std::string& tag : parsed.tags()) {
      if (!ConstantTimeEqual(expected.Expose(), AsBytes(tag))) continue;
      return Verified{parsed.body(), &key == &keys_.front()};
    }
  }
  return std::nullopt;
}

noise::Key Mac::Mix(ByteView random) const {
  return noise::HkdfExtract(keys_.front().Expose(), {AsBytes("sealing"), random});
}

}  // namespace pqkx::server::replica
