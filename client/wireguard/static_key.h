// DIR/wireguard/NAME.psk: a pre-shared key that a tunnel had before pqkx, and goes on relying on;
// or the word `replace`, which gives that key up.
#pragma once

#include <optional>
#include <string>

#include "pqkx/config/paths.h"
#include "pqkx/secret.h"

namespace pqkx::wireguard {

std::filesystem::path StaticKeyPath(const config::Paths& paths, const std::string& peer);

// None for `replace`, or if there is surely no file: one that cannot be read must not be left out
// unnoticed.
Result<std::optional<SecretBytes>> LoadStaticKey(const config::Paths& paths,
                                                 const std::string& peer);

// HKDF-Extract with the static key as the salt, which is secret as long as either input is.
SecretBytes Mix(const SecretBytes& static_key, const SecretBytes& rotating_key);

}  // namespace pqkx::wireguard
