#include "pqkx/identity.h"

#include <algorithm>

#include "handshake/noise.h"
#include "pqkx/catalog.h"

namespace pqkx {

Fingerprint Fingerprint::Of(ByteView public_key) { return {noise::Sha256({public_key})}; }

Result<Fingerprint> Fingerprint::Parse(std::string_view text) {
  std::string digits(text);
  std::erase_if(digits, [](char c) { return c == ':' || c == ' ' || (c >= '\t' && c <= '\r'); });
  Fingerprint fingerprint;
  const auto bytes = FromHex(digits);
  if (!bytes || bytes->size() != fingerprint.bytes.size()) {
    const std::string found = digits.size() == 2 * fingerprint.bytes.size()
                                  ? "a character that is not a hex digit"
                                  : std::to_string(digits.size()) + " characters";
    return Error(Reason::kInvalidArgument, "a fingerprint is 64 hex digits, but this has ", found,
                 "; copy what `pqkx id` prints on that host");
  }
  std::ranges::copy(*bytes, fingerprint.bytes.begin());
  return fingerprint;
}

Result<PublicIdentity> PublicIdentity::Parse(ByteView bytes) {
  const auto kem = PQKX_TRY(FindKem(noise::kStaticKem));
  auto key = kem->ParsePublicKey(bytes);
  if (!key) return Error(key.error().reason(), "invalid identity: ", key.error().message());
  return PublicIdentity(std::make_shared<const Parts>(
      Parts{Bytes(bytes.begin(), bytes.end()), *std::move(key), Fingerprint::Of(bytes)}));
}

Result<PublicIdentity> PublicIdentity::Parse(ByteView bytes, const Fingerprint& expected) {
  if (const Fingerprint found = Fingerprint::Of(bytes); found != expected) {
    return Error(Reason::kUnauthenticated, "wrong fingerprint: expected ", expected.ToHex(),
                 " but the host presented ", found.ToHex(),
                 "; check the address, and run `pqkx id` on that host");
  }
  return Parse(bytes);
}

Result<Identity> Identity::Generate(Random& random) {
  SecretBytes seed(kSeedSize);
  PQKX_TRY(random.Fill(seed.Expose()));
  return FromSeed(seed.Expose());
}

Result<Identity> Identity::FromSeed(ByteView seed) {
  if (seed.size() != kSeedSize) {
    return Error(Reason::kInvalidArgument, "an identity's seed is ", kSeedSize, " bytes, not ",
                 seed.size());
  }
  const auto kem = PQKX_TRY(FindKem(noise::kStaticKem));
  ReplayRandom replay(seed);  // X-Wing's secret key is the seed that it draws.
  auto pair = PQKX_TRY(kem->Generate(replay));
  auto public_identity = PQKX_TRY(PublicIdentity::Parse(pair.public_key));
  return Identity(std::move(pair.secret_key), std::move(public_identity));
}

}  // namespace pqkx
