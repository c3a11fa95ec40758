#include "pqkx/keys.h"

#include <algorithm>

#include "common/declassify.h"
#include "handshake/primitives.h"
#include "pqkx/chain.h"
#include "pqkx/text.h"

namespace pqkx {
namespace {

bool IsLabelCharacter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '.' ||
         c == '_' || c == '-';
}

Result<SecretBytes> DeriveLabelled(const noise::Key& secret, std::string info,
                                   std::string_view label, size_t length) {
  PQKX_TRY(CheckKeyLength(length));
  SecretBytes key(length);
  noise::HkdfExpand(secret, AsBytes(info.append(label)), key.Expose());
  return key;
}

void DeriveForPair(const SessionSecret& secret, std::string info, const Fingerprint& alice,
                   const Fingerprint& bob, std::span<uint8_t> out) {
  noise::Key input;
  std::ranges::copy(secret.Expose(), input.Expose().begin());
  info.append(AsText(alice.bytes)).append(AsText(bob.bytes));
  noise::HkdfExpand(input, AsBytes(info), out);
}

}  // namespace

Status CheckLabel(std::string_view label) {
  if (label.empty() || label.size() > kMaxLabelLength ||
      !std::ranges::all_of(label, IsLabelCharacter)) {
    return Error(Reason::kInvalidArgument, "label ", Quoted(label), " must be 1 to ",
                 kMaxLabelLength, " characters of A-Z, a-z, 0-9, '.', '_' and '-'");
  }
  return {};
}

Status CheckKeyLength(size_t length) {
  if (length < kMinKeyLength || length > kMaxKeyLength) {
    return Error(Reason::kInvalidArgument, "length must be ", kMinKeyLength, " to ", kMaxKeyLength,
                 " bytes, not ", length);
  }
  return {};
}

Status KeyRequest::Check(std::chrono::seconds max_lifetime) const {
  if ((trees || report) && !rotation) {
    return Error(Reason::kInvalidArgument, "trees and report must be empty outside a rotation");
  }
  if (enrolment) {
    const bool alone =
        label.empty() && (length | lifetime_seconds | claim_seconds) == 0 && !rotation;
    if (alone && enrolment->secret.size() == Enrolment::kSecretSize) return {};
    return Error(Reason::kInvalidArgument, "an enrolment has a secret of ", Enrolment::kSecretSize,
                 " bytes, and comes with no other field");
  }
  if (lifetime() > max_lifetime) {
    return Error(Reason::kInvalidArgument, "a lifetime of ", lifetime().count(),
                 " seconds is above the limit of ", max_lifetime.count(), " seconds");
  }
  if (claim_seconds != 0 && !rotation) {
    return Error(Reason::kInvalidArgument, "claim_seconds must be 0 outside a rotation");
  }
  if (tree_lifetime() > max_lifetime) {
    return Error(Reason::kInvalidArgument, "a lifetime of ", lifetime().count(),
                 " seconds and a claim window of ", claim_seconds,
                 " are together above the limit of ", max_lifetime.count(), " seconds");
  }
  if (rotation) {
    if (label.empty() && length == 0) return {};
    return Error(Reason::kInvalidArgument, "label and length must be empty in a rotation");
  }
  PQKX_TRY(CheckLabel(label));
  return CheckKeyLength(length);
}

Result<KeyId> KeyId::Parse(std::string_view text) {
  KeyId id;
  const auto bytes = FromHex(text);
  if (!bytes || bytes->size() != id.bytes.size()) {
    // The text is not quoted: it might be a key that was pasted in place of its id.
    return Error(Reason::kInvalidArgument, "a key id is ", 2 * id.bytes.size(),
                 " hex digits; use the id that came with the key on the other host");
  }
  std::ranges::copy(*bytes, id.bytes.begin());
  return id;
}

SessionSecret::SessionSecret(Value value) : value_(std::move(value)) {
  noise::HkdfExpand(*value_, AsBytes("pqkx/1 id"), id_.bytes);
  Declassify(id_.bytes);
}

Result<SecretBytes> SessionSecret::DeriveKey(std::string_view label, size_t length) const {
  return DeriveLabelled(*value_, "pqkx/1 key ", label, length);
}

// One secret serves many watchers, so the length is bound too: no key is a prefix of another.
Result<SecretBytes> SessionSecret::DeriveRotatingKey(std::string_view label, size_t length) const {
  return DeriveLabelled(*value_, std::string("pqkx/1 rotating ") + static_cast<char>(length), label,
                        length);
}

Chain::Id Chain::IdOf(const SessionSecret& secret, const Fingerprint& alice,
                      const Fingerprint& bob) {
  Id id;
  DeriveForPair(secret, "pqkx/1 chain id ", alice, bob, id);
  Declassify(id);
  return id;
}

Chain Chain::From(const SessionSecret& secret, const Fingerprint& alice, const Fingerprint& bob) {
  Chain chain{.id = IdOf(secret, alice, bob), .origin = Origin{secret.id(), alice, bob}};
  DeriveForPair(secret, "pqkx/1 chain key ", alice, bob, chain.key.Expose());
  return chain;
}

}  // namespace pqkx
