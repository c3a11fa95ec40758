// What the KEMs outside the back ends share.
#pragma once

#include <initializer_list>

#include "kem/batch.h"
#include "pqkx/kem.h"

namespace pqkx {

inline Result<SecretBytes> Draw(Random& random, size_t size) {
  SecretBytes bytes(size);
  PQKX_TRY(random.Fill(bytes.Expose()));
  return bytes;
}

inline Error Refused(std::string_view scheme, std::string_view what, std::string_view why) {
  return Error(Reason::kInvalidArgument, what, " is not valid for ", scheme, ": ", why,
               "; check that it is undamaged and was made with the same scheme");
}

inline Bytes Joined(std::initializer_list<ByteView> parts) {
  Bytes joined;
  for (const ByteView part : parts) joined.insert(joined.end(), part.begin(), part.end());
  return joined;
}

// A key whose work is always done in a batch, if only in one of its own.
class BatchedPublicKey : public PublicKey {
 public:
  Result<Encapsulation> Encapsulate(Random& random) const final {
    return KemBatch::Alone<Encapsulation>(
        [&](KemBatch& batch, Encapsulation& out) { return EncapsulateIn(batch, random, out); });
  }
  Status EncapsulateIn(KemBatch& batch, Random& random, Encapsulation& out) const override = 0;
};

// Likewise a KEM, whose secret key is stored as the seed that it was generated from.
class SeededKem : public Kem {
 public:
  Result<KeyPair> Generate(Random& random) const final {
    return KemBatch::Alone<KeyPair>(
        [&](KemBatch& batch, KeyPair& out) { return GenerateIn(batch, random, out); });
  }

  Status GenerateIn(KemBatch& batch, Random& random, KeyPair& out) const final {
    const auto seed = PQKX_TRY(Draw(random, info().sizes.seed));
    return Expand(batch, seed.Expose(), out);
  }

 protected:
  using Kem::Kem;

 private:
  virtual Status Expand(KemBatch& batch, ByteView seed, KeyPair& out) const = 0;

  Result<std::unique_ptr<SecretKey>> ParseSecretKeySized(ByteView bytes) const final {
    auto pair = PQKX_TRY(KemBatch::Alone<KeyPair>(
        [&](KemBatch& batch, KeyPair& out) { return Expand(batch, bytes, out); }));
    return std::move(pair.secret_key);
  }
};

}  // namespace pqkx
