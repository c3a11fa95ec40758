// ECDH on P-256 as a KEM, in the encodings of SEC 1: the public key and the ciphertext are
// uncompressed points, and the secret is the x coordinate of the shared one.
#include <openssl/ec.h>
#include <openssl/err.h>

#include "common/declassify.h"
#include "kem/kem_parts.h"
#include "schemes/openssl/kems.h"
#include "schemes/openssl/numbers.h"

namespace pqkx {
namespace {

constexpr size_t kP256Bytes = 32;
constexpr size_t kP256PointBytes = 1 + 2 * kP256Bytes;

using P256Point = std::unique_ptr<EC_POINT, openssl::Deleter<EC_POINT_clear_free>>;

// Null on failure, and then so is every new point.
const EC_GROUP* P256() {
  static const EC_GROUP* const group = EC_GROUP_new_by_curve_name(NID_X9_62_prime256v1);
  return group;
}

Result<P256Point> ParseP256Point(std::string_view what, ByteView bytes) {
  P256Point point(EC_POINT_new(P256()));
  if (!point) return openssl::Failure("P-256");
  if (bytes[0] == POINT_CONVERSION_UNCOMPRESSED &&
      EC_POINT_oct2point(P256(), point.get(), bytes.data(), bytes.size(), nullptr) == 1) {
    return point;
  }
  ERR_clear_error();
  return Refused("ecdh-p256", what, "it is not an uncompressed point of the curve");
}

class P256Scalar {
 public:
  static Result<P256Scalar> Parse(ByteView bytes) {
    P256Scalar scalar;
    scalar.number_ = openssl::SecretNumber(bytes);
    const BIGNUM* k = scalar.number_.get();
    if (!k || !P256()) return openssl::Failure("P-256");
    if (!BN_is_zero(k) && BN_cmp(k, EC_GROUP_get0_order(P256())) < 0) return scalar;
    return Refused("ecdh-p256", "secret key", "it is zero, or not below the order of the curve");
  }

  // One draw in 2^32 is out of range, and is made again.
  static Result<P256Scalar> Draw(Random& random) {
    for (;;) {
      const auto bytes = PQKX_TRY(pqkx::Draw(random, kP256Bytes));
      auto scalar = Parse(bytes.Expose());
      if (scalar || scalar.error().reason() != Reason::kInvalidArgument) return scalar;
    }
  }

  SecretBytes Serialize() const {
    SecretBytes bytes(kP256Bytes);
    BN_bn2binpad(number_.get(), bytes.Expose().data(), kP256Bytes);
    return bytes;
  }

  Result<Bytes> PublicPoint() const {
    const auto point = PQKX_TRY(Times(nullptr));
    Declassify(point.Expose());
    return Joined({point.Expose()});
  }

  Result<SecretBytes> Agree(const P256Point& peer) const {
    const auto point = PQKX_TRY(Times(peer.get()));
    return SecretBytes(point.Expose().subspan(1, kP256Bytes));
  }

 private:
  // The encoded multiple of `base`, or of the generator if that is null.
  Result<SecretBytes> Times(const EC_POINT* base) const {
    const BIGNUM* k = number_.get();
    const P256Point product(EC_POINT_new(P256()));
    SecretBytes bytes(kP256PointBytes);
    if (product &&
        EC_POINT_mul(P256(), product.get(), base ? nullptr : k, base, base ? k : nullptr,
                     nullptr) == 1 &&
        EC_POINT_point2oct(P256(), product.get(), POINT_CONVERSION_UNCOMPRESSED,
                           bytes.Expose().data(), bytes.size(), nullptr) == bytes.size()) {
      return bytes;
    }
    return openssl::Failure("P-256");
  }

  openssl::Number number_;
};

class P256PublicKey final : public PublicKey {
 public:
  explicit P256PublicKey(P256Point point) : point_(std::move(point)) {}

  Result<Encapsulation> Encapsulate(Random& random) const override {
    const auto ephemeral = PQKX_TRY(P256Scalar::Draw(random));
    auto ciphertext = PQKX_TRY(ephemeral.PublicPoint());
    auto secret = PQKX_TRY(ephemeral.Agree(point_));
    return Encapsulation{std::move(ciphertext), std::move(secret)};
  }

 private:
  P256Point point_;
};

class P256SecretKey final : public SecretKey {
 public:
  P256SecretKey(const KemInfo& info, P256Scalar scalar)
      : SecretKey(info), scalar_(std::move(scalar)) {}

  SecretBytes Serialize() const override { return scalar_.Serialize(); }

 private:
  Result<SecretBytes> DecapsulateSized(ByteView ciphertext) const override {
    const auto point = PQKX_TRY(ParseP256Point("ciphertext", ciphertext));
    return scalar_.Agree(point);
  }

  P256Scalar scalar_;
};

class P256Kem final : public Kem {
 public:
  P256Kem()
      : Kem({.name = "ecdh-p256",
             .family = "Classical",
             .tier = Tier::kInsecure,
             .notion = Notion::kCpa,
             .claimed_security = "128 bits classical",
             .classical_bits = 128,
             .quantum_bits = 0,
             .failure_rate = "0",
             .source = "NIST SP 800-56A revision 3 (2018)",
             .sizes = {kP256PointBytes, kP256Bytes, kP256PointBytes, kP256Bytes, kP256Bytes,
                       kP256Bytes}}) {}

  Result<KeyPair> Generate(Random& random) const override {
    auto scalar = PQKX_TRY(P256Scalar::Draw(random));
    auto point = PQKX_TRY(scalar.PublicPoint());
    return KeyPair{std::move(point), std::make_unique<P256SecretKey>(info(), std::move(scalar))};
  }

 private:
  Result<std::unique_ptr<PublicKey>> ParsePublicKeySized(ByteView bytes) const override {
    auto point = PQKX_TRY(ParseP256Point("public key", bytes));
    return std::make_unique<P256PublicKey>(std::move(point));
  }

  Result<std::unique_ptr<SecretKey>> ParseSecretKeySized(ByteView bytes) const override {
    auto scalar = PQKX_TRY(P256Scalar::Parse(bytes));
    return std::make_unique<P256SecretKey>(info(), std::move(scalar));
  }
};

}  // namespace

std::unique_ptr<Kem> MakeEcdhP256() { return std::make_unique<P256Kem>(); }

}  // namespace pqkx
