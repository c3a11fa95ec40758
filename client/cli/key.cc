#include "cli/key.h"

namespace pqkx::cli {
namespace {

// The daemon follows the link, and by default gives up within ten minutes.
constexpr std::chrono::minutes kLongestKeyCreation{11};

int PrintKey(const Arguments& args, const client::Key& key, std::optional<bool> instant = {}) {
  PrintSecret(args.json() ? KeyJsonLine(key.id, key.secret, key.expires_in, instant)
                          : SecretLine("id      " + key.id + "\nsecret  ", key.secret.Expose()));
  return kSuccess;
}

int RunKeyNew(const Arguments& args) {
  const client::CreateKeyOptions options{
      .length = ChosenLength(args),
      .lifetime = std::chrono::ceil<std::chrono::seconds>(args.PositiveDuration("--lifetime")),
      .fresh = args.Has("--fresh")};
  const client::LocalClient daemon(args.paths().socket, args.Has("--timeout")
                                                            ? args.PositiveDuration("--timeout")
                                                            : kLongestKeyCreation);
  const auto created = daemon.CreateKey(ChosenPeer(args), ChosenLabel(args), options).value();
  return PrintKey(args, created.key, created.instant);
}

int RunKeyClaim(const Arguments& args) {
  const std::string id = args.Parsed("--id", KeyId::Parse).ToHex();
  const client::LocalClient daemon(args.paths().socket, args.PositiveDuration("--timeout"));
  return PrintKey(args, daemon.ClaimKey(ChosenPeer(args), ChosenLabel(args), id).value());
}

}  // namespace

Command KeyNewCommand() {
  return {"key new",
          "Make a key with a peer; its application claims the same key by the id",
          {kKeyPeerOption,
           kLabelOption,
           kLengthOption,
           {"--lifetime", "TIME", "How long the peer keeps it unclaimed, at least", "300s"},
           {"--fresh", "", "Run a handshake, though the pair has instant keys"},
           {"--timeout", "TIME", "Longest wait for the key; otherwise it follows the link"}},
          {"pqkx key new --peer bob --label backups --json"},
          RunKeyNew};
}

Command KeyClaimCommand() {
  return {"key claim",
          "Take a key that a peer made; each can be taken once",
          {kKeyPeerOption,
           kLabelOption,
           {"--id", "ID", "As `key new` printed it on the peer", "", true},
           {"--timeout", "TIME", "Longest wait for the daemon", "30s"}},
          {"pqkx key claim --peer alice --label backups --id ID"},
          RunKeyClaim};
}

}  // namespace pqkx::cli
