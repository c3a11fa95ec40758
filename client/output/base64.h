// Keys in padded base64. The time taken depends on the lengths alone.
#pragma once

#include <optional>

#include "pqkx/secret.h"

namespace pqkx::output {

SecretBytes SecretToBase64(ByteView secret);

// None unless `text` is just what SecretToBase64 gives for a secret of `size` bytes.
std::optional<SecretBytes> SecretFromBase64(ByteView text, size_t size);

}  // namespace pqkx::output
