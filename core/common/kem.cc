#include "pqkx/kem.h"

namespace pqkx {
namespace {

Error WrongLength(const KemInfo& info, std::string_view what, size_t size, size_t expected) {
  return Error(Reason::kInvalidArgument, what, " is ", size, " bytes but ", info.name, " needs ",
               expected, "; check that it is whole and was made with the same scheme");
}

}  // namespace

std::string_view Name(Tier tier) {
  if (tier == Tier::kStandard) return "standard";
  return tier == Tier::kResearch ? "research" : "insecure";
}

std::string_view Name(Notion notion) { return notion == Notion::kCpa ? "IND-CPA" : "IND-CCA"; }

Status PublicKey::EncapsulateIn(KemBatch& /*batch*/, Random& random, Encapsulation& out) const {
  out = PQKX_TRY(Encapsulate(random));
  return {};
}

Status Kem::GenerateIn(KemBatch& /*batch*/, Random& random, KeyPair& out) const {
  out = PQKX_TRY(Generate(random));
  return {};
}

Result<SecretBytes> SecretKey::Decapsulate(ByteView ciphertext) const {
  if (ciphertext.size() != info_.sizes.ciphertext) {
    return WrongLength(info_, "ciphertext", ciphertext.size(), info_.sizes.ciphertext);
  }
  if (info_.notion == Notion::kCpa && used_.exchange(true)) {
    return Error(Reason::kFailedPrecondition, "a secret key of ", info_.name,
                 " decapsulates only once; generate a new key pair");
  }
  return DecapsulateSized(ciphertext);
}

Result<std::unique_ptr<PublicKey>> Kem::ParsePublicKey(ByteView bytes) const {
  if (bytes.size() != info_.sizes.public_key) {
    return WrongLength(info_, "public key", bytes.size(), info_.sizes.public_key);
  }
  return ParsePublicKeySized(bytes);
}

Result<std::unique_ptr<SecretKey>> Kem::ParseSecretKey(ByteView bytes) const {
  if (bytes.size() != info_.sizes.secret_key) {
    return WrongLength(info_, "secret key", bytes.size(), info_.sizes.secret_key);
  }
  return ParseSecretKeySized(bytes);
}

Result<Encapsulation> Kem::Encapsulate(ByteView public_key, Random& random) const {
  return PQKX_TRY(ParsePublicKey(public_key))->Encapsulate(random);
}

}  // namespace pqkx
