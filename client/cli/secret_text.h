// Output that holds a secret. It bypasses the JSON library and stdio, which would leave copies.
#pragma once

#include <string_view>

#include "output/json.h"
#include "pqkx/secret.h"

namespace pqkx::cli {

// `before`, the secret in hex, and a newline.
SecretBytes SecretLine(std::string_view before, ByteView secret);

// One line of JSON: the `fields`, of which there is at least one, then "secret" in hex.
SecretBytes SecretJsonLine(const output::Json& fields, ByteView secret);

// Text that is itself a secret, between two others.
SecretBytes SecretBetween(std::string_view before, ByteView text, std::string_view after);

// Writes to standard output at once. Throws if that fails.
void PrintSecret(const SecretBytes& text);

}  // namespace pqkx::cli
