// The schemes that the linked liboqs has. A build without it has none.
#pragma once

#include <functional>
#include <vector>

#include "pqkx/kem.h"
#include "pqkx/liboqs.h"

namespace pqkx::liboqs {

inline constexpr std::string_view kHowToGet =
    "this build of pqkx has no liboqs; `deploy/build --liboqs` makes one that does";

// All are in the tier `insecure`, which keeps them from keys. They draw their own random bytes.
std::vector<std::unique_ptr<Kem>> MakeKems();

// Buffers have the sizes given here. Each step returns whether it succeeded.
struct SignatureScheme {
  std::string name;
  int nist_category;
  std::optional<std::string> superseded_by;
  size_t public_key_bytes;
  size_t secret_key_bytes;
  size_t signature_bytes;  // At most.

  std::function<bool(uint8_t* public_key, uint8_t* secret_key)> generate;
  std::function<bool(Bytes& signature, ByteView message, const uint8_t* secret_key)> sign;
  std::function<bool(ByteView signature, ByteView message, const uint8_t* public_key)> verify;
};

std::vector<SignatureScheme> SignatureSchemes();

}  // namespace pqkx::liboqs
