// What `pqkx invite` prints, and `pqkx join` reads. It is a secret, so no error quotes it.
#pragma once

#include "pqkx/config/peers.h"
#include "pqkx/keys.h"

namespace pqkx::config {

inline constexpr std::string_view kTokenStart = "pqkx1-";

struct Token {
  SecretBytes secret;
  Peer hub;  // As the host that joins is to know it.
};

// The settings that a token carries, besides the hub's name and fingerprint, in their order there.
inline constexpr std::array<std::string_view, 7> kTokenSettings{
    "endpoint", "rotate", "instant", "scheme", "keepalive", "claim_window", "next_fingerprint"};

// One line, without its end.
SecretBytes TokenText(const Token& token);

// Finds the token in `text`, even if it has been wrapped, quoted, or saved as UTF-16.
Result<Token> ParseToken(ByteView text);

// Whether `text` holds enough of a token to give away some of its secret.
bool ShowsToken(std::string_view text);

}  // namespace pqkx::config
