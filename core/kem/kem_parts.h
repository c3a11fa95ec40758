// What the KEMs outside the back ends share.
#pragma once

#include <initializer_list>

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

// A KEM whose secret key is stored as the seed that it was generated from.
class SeededKem : public Kem {
 public:
  Result<KeyPair> Generate(Random& random) const final {
    const auto seed = PQKX_TRY(Draw(random, info().sizes.seed));
    return Expand(seed.Expose());
  }

 protected:
  using Kem::Kem;

 private:
  virtual Result<KeyPair> Expand(ByteView seed) const = 0;

  Result<std::unique_ptr<SecretKey>> ParseSecretKeySized(ByteView bytes) const final {
    auto pair = PQKX_TRY(Expand(bytes));
    return std::move(pair.secret_key);
  }
};

}  // namespace pqkx
