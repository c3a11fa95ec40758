#include <oqs/oqs.h>

#include <algorithm>

#include "kem/kem_parts.h"
#include "pqkx/text.h"
#include "schemes/liboqs/revisions.h"
#include "schemes/liboqs/schemes.h"

namespace pqkx::liboqs {
namespace {

using Algorithm = std::unique_ptr<OQS_KEM, decltype(&OQS_KEM_free)>;

// Null if liboqs has no such KEM, or was built without it. Its names are in either case.
Algorithm Open(const char* name) { return {OQS_KEM_new(name), OQS_KEM_free}; }

KemInfo InfoOf(const OQS_KEM& kem) {
  // liboqs gives only a claimed category. So that a claim never outranks an estimate, it counts as
  // ML-KEM's classical bits in that category, and as half of its AES key against a quantum attack.
  const int category = kem.claimed_nist_level;
  const auto [classical, quantum] = category >= 5   ? std::pair{256, 128}
                                    : category >= 3 ? std::pair{183, 96}
                                                    : std::pair{118, 64};
  const std::string name = ToLower(kem.method_name);
  // Its category predates the attack that core/schemes/historic/mceliece.cc cites.
  const bool is_mceliece = name.starts_with("classic-mceliece");
  return {.name = std::string(kPrefix) + name,
          .family = "liboqs",
          .tier = Tier::kInsecure,
          .notion = kem.ind_cca ? Notion::kCca : Notion::kCpa,
          .claimed_security = "NIST category " + std::to_string(category),
          .classical_bits = is_mceliece ? 94 : classical,
          .quantum_bits = is_mceliece ? std::min(quantum, 94) : quantum,
          .failure_rate = "not stated",
          .source = std::string("liboqs ") + OQS_version() + ": " + kem.alg_version +
                    (is_mceliece ? ". Key recovery is conjectured to cost 2^94 to 2^102" : ""),
          .slow = !name.starts_with("ml-kem") && !name.starts_with("kyber"),
          .sizes = {.public_key = kem.length_public_key,
                    .secret_key = kem.length_secret_key,
                    .ciphertext = kem.length_ciphertext,
                    .shared_secret = kem.length_shared_secret}};
}

// liboqs checks a key only when it uses it.
class LibraryPublicKey final : public PublicKey {
 public:
  LibraryPublicKey(const KemInfo& info, const OQS_KEM& kem, ByteView bytes)
      : info_(info), kem_(kem), bytes_(bytes.begin(), bytes.end()) {}

  Result<Encapsulation> Encapsulate(Random& /*random*/) const override {
    Encapsulation out{Bytes(kem_.length_ciphertext), SecretBytes(kem_.length_shared_secret)};
    if (kem_.encaps(out.ciphertext.data(), out.secret.Expose().data(), bytes_.data()) !=
        OQS_SUCCESS) {
      return Refused(info_.name, "public key", "liboqs refuses it");
    }
    return out;
  }

 private:
  const KemInfo& info_;
  const OQS_KEM& kem_;
  Bytes bytes_;
};

class LibrarySecretKey final : public SecretKey {
 public:
  LibrarySecretKey(const KemInfo& info, const OQS_KEM& kem, SecretBytes bytes)
      : SecretKey(info), kem_(kem), bytes_(std::move(bytes)) {}

  SecretBytes Serialize() const override { return SecretBytes(bytes_.Expose()); }

 private:
  Result<SecretBytes> DecapsulateSized(ByteView ciphertext) const override {
    SecretBytes secret(kem_.length_shared_secret);
    if (kem_.decaps(secret.Expose().data(), ciphertext.data(), bytes_.Expose().data()) !=
        OQS_SUCCESS) {
      return Refused(info().name, "ciphertext or secret key", "liboqs refuses it");
    }
    return secret;
  }

  const OQS_KEM& kem_;
  SecretBytes bytes_;
};

class LibraryKem final : public Kem {
 public:
  explicit LibraryKem(Algorithm kem) : Kem(InfoOf(*kem)), kem_(std::move(kem)) {}

  Result<KeyPair> Generate(Random& /*random*/) const override {
    Bytes public_key(kem_->length_public_key);
    SecretBytes secret_key(kem_->length_secret_key);
    if (kem_->keypair(public_key.data(), secret_key.Expose().data()) != OQS_SUCCESS) {
      return Error(Reason::kInternal, "liboqs failed to make a key of ", name());
    }
    return KeyPair{std::move(public_key),
                   std::make_unique<LibrarySecretKey>(info(), *kem_, std::move(secret_key))};
  }

 private:
  Result<std::unique_ptr<PublicKey>> ParsePublicKeySized(ByteView bytes) const override {
    return std::make_unique<LibraryPublicKey>(info(), *kem_, bytes);
  }

  Result<std::unique_ptr<SecretKey>> ParseSecretKeySized(ByteView bytes) const override {
    return std::make_unique<LibrarySecretKey>(info(), *kem_, SecretBytes(bytes));
  }

  Algorithm kem_;
};

}  // namespace

std::optional<std::string> Version() { return OQS_version(); }

std::optional<std::string> SupersededBy(std::string_view kem) {
  const size_t prefix = kem.find(kPrefix);
  if (prefix == kem.npos) return std::nullopt;
  const Algorithm algorithm = Open(std::string(kem.substr(prefix + kPrefix.size())).c_str());
  return algorithm ? Successor(algorithm->method_name, algorithm->alg_version) : std::nullopt;
}

std::vector<std::unique_ptr<Kem>> MakeKems() {
  OQS_init();
  std::vector<std::unique_ptr<Kem>> kems;
  for (int i = 0; i < OQS_KEM_alg_count(); ++i) {
    Algorithm algorithm = Open(OQS_KEM_alg_identifier(i));
    if (algorithm) kems.push_back(std::make_unique<LibraryKem>(std::move(algorithm)));
  }
  return kems;
}

}  // namespace pqkx::liboqs
