// What the `key` commands share.
#pragma once

#include "cli/command.h"
#include "cli/secret_text.h"
#include "common/async/clock.h"
#include "pqkx/client/local_client.h"
#include "pqkx/config/peers.h"

namespace pqkx::cli {

inline const Option kKeyPeerOption{"--peer", "NAME", "The other host, as in `pqkx peer list`", "",
                                   true};
inline const Option kLabelOption{"--label", "LABEL", "What the key is for; the same on both hosts",
                                 "", true};
inline const Option kLengthOption{"--length", "BYTES", "From 16 to 64",
                                  std::to_string(kDefaultKeyLength)};

inline std::string ChosenPeer(const Arguments& args) {
  return args.Parsed("--peer", config::ParsePeerName);
}

inline std::string ChosenLabel(const Arguments& args) {
  args.Parsed("--label", CheckLabel);
  return args.Text("--label");
}

inline uint32_t ChosenLength(const Arguments& args) {
  return args.Integer("--length", kMinKeyLength, kMaxKeyLength);
}

inline SecretBytes KeyJsonLine(const std::string& id, const SecretBytes& secret,
                               async::Duration left, std::optional<bool> instant = {}) {
  const auto seconds = std::chrono::round<std::chrono::seconds>(left).count();
  auto fields = output::Json::Object({{"id", id}, {"expires_in_seconds", seconds}});
  if (instant) fields.Set("instant", *instant);
  return SecretJsonLine(fields, secret.Expose());
}

}  // namespace pqkx::cli
