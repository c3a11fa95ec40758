#include <poll.h>

#include "cli/command.h"
#include "cli/secret_text.h"
#include "cli/stop_signals.h"
#include "follower/key_follower.h"
#include "pqkx/client/local_client.h"
#include "pqkx/config/files.h"
#include "pqkx/config/peers.h"

namespace pqkx::cli {
namespace {

using output::Json;

const Option kKeyPeerOption{"--peer", "NAME", "The other host, as in `pqkx peer list`", "", true};
const Option kLabelOption{"--label", "LABEL", "What the key is for; the same on both hosts", "",
                          true};
const Option kLengthOption{"--length", "BYTES", "From 16 to 64", std::to_string(kDefaultKeyLength)};

// The daemon follows the link, and by default gives up within ten minutes.
constexpr std::chrono::minutes kLongestKeyCreation{11};

std::string ChosenPeer(const Arguments& args) {
  return args.Parsed("--peer", config::ParsePeerName);
}

std::string ChosenLabel(const Arguments& args) {
  args.Parsed("--label", CheckLabel);
  return args.Text("--label");
}

uint32_t ChosenLength(const Arguments& args) {
  return args.Integer("--length", kMinKeyLength, kMaxKeyLength);
}

SecretBytes KeyJsonLine(const std::string& id, const SecretBytes& secret, async::Duration left) {
  const auto seconds = std::chrono::round<std::chrono::seconds>(left).count();
  return SecretJsonLine(Json::Object({{"id", id}, {"expires_in_seconds", seconds}}),
                        secret.Expose());
}

int PrintKey(const Arguments& args, const client::Key& key) {
  PrintSecret(args.json() ? KeyJsonLine(key.id, key.secret, key.expires_in)
                          : SecretLine("id      " + key.id + "\nsecret  ", key.secret.Expose()));
  return kSuccess;
}

int RunKeyNew(const Arguments& args) {
  const client::CreateKeyOptions options{
      .length = ChosenLength(args),
      .lifetime = std::chrono::ceil<std::chrono::seconds>(args.PositiveDuration("--lifetime"))};
  const client::LocalClient daemon(args.paths().socket, args.Has("--timeout")
                                                            ? args.PositiveDuration("--timeout")
                                                            : kLongestKeyCreation);
  return PrintKey(args, daemon.CreateKey(ChosenPeer(args), ChosenLabel(args), options)->key);
}

int RunKeyClaim(const Arguments& args) {
  const std::string id = args.Parsed("--id", KeyId::Parse).ToHex();
  const client::LocalClient daemon(args.paths().socket, args.PositiveDuration("--timeout"));
  return PrintKey(args, daemon.ClaimKey(ChosenPeer(args), ChosenLabel(args), id).value());
}

// Where `key watch` shows the key in force: a line of standard output for each change, or a file.
class KeyOutlet {
 public:
  explicit KeyOutlet(std::string file) : file_(std::move(file)) {}
  KeyOutlet(const KeyOutlet&) = delete;
  KeyOutlet& operator=(const KeyOutlet&) = delete;

  // Nobody would be left to remove the file when its key expires.
  ~KeyOutlet() {
    if (file_.empty() || shown_id_.value_or("").empty()) return;
    if (const Status removed = Remove(); !removed) Note(removed.error().message());
  }

  bool is_file() const { return !file_.empty(); }

  // Whether Show would return at once. It must not keep a signal to stop waiting.
  bool has_room() const {
    pollfd output{STDOUT_FILENO, POLLOUT};
    return is_file() || poll(&output, 1, 0) > 0;
  }

  void Show(const std::optional<follower::RotatingKey>& key) {
    const std::string id = key ? key->id : "";
    if (shown_id_ == id) return;
    const SecretBytes line =
        key ? KeyJsonLine(id, key->secret, key->expires - async::BootClock::Now())
            : SecretBytes(AsBytes(kNoKeyLine));
    if (file_.empty()) {
      PrintSecret(line);
    } else if (key) {
      config::WriteFile(file_, line.Expose(), {.replace = true}).value();
    } else {
      Remove().value();
    }
    shown_id_ = id;
  }

 private:
  static constexpr std::string_view kNoKeyLine = "{\"id\":null,\"secret\":null}\n";

  Status Remove() const {
    Status removed = config::RemoveFile(file_);
    return removed || removed.error().reason() != Reason::kNotFound ? removed : Status();
  }

  std::string file_;
  std::optional<std::string> shown_id_;
};

// `key watch` replaces and removes this file, so a slip must not cost another one.
std::string ChosenKeyFile(const Arguments& args) {
  namespace fs = std::filesystem;
  if (!args.Has("--out")) return "";
  const fs::path file = args.Text("--out");
  if (file.empty() || !fs::is_directory(fs::absolute(file).parent_path())) {
    throw UsageError("--out: name a file in a folder that exists");
  }
  const fs::file_status status = fs::symlink_status(file);
  if (!fs::exists(status)) return file;
  if (fs::is_regular_file(status)) {
    const auto old = config::ReadFile(file, 1024);
    if (old && (old->empty() || AsText(old->Expose()).starts_with(R"({"id":)"))) return file;
  }
  throw std::runtime_error(file.string() +
                           " exists and is not a key file; remove it, or name another");
}

class KeyWatcher {
 public:
  explicit KeyWatcher(const Arguments& args)
      : peer_(ChosenPeer(args)),
        outlet_(ChosenKeyFile(args)),
        follower_(reactor_, {args.paths().socket, ChosenLabel(args), ChosenLength(args)},
                  [this] { Update(); }) {}

  void Run() {
    StopOnSignals(reactor_);
    follower_.Follow(peer_);
    reactor_.Run();
  }

 private:
  static constexpr std::chrono::milliseconds kPauseForReader{250};

  void Update() {
    if (!outlet_.has_room())
      return retry_.Set(reactor_.Now() + kPauseForReader, [this] { Update(); });
    const follower::FollowedKey& state = follower_.Current(peer_);
    const bool had_error = std::exchange(has_error_, state.error.has_value());
    has_answered_ |= !state.error;
    // A key file that an earlier run left behind goes in any case.
    if (has_answered_ || outlet_.is_file()) outlet_.Show(state.key);
    if (!state.error) return;

    // A daemon that stops is waited for. One that was never there may be a wrong --socket.
    if (!has_answered_ || state.error->reason() == Reason::kNotFound) {
      throw std::runtime_error(state.error->message());
    }
    if (!had_error) Note(state.error->message() + "; waiting for it");
  }

  net::Reactor reactor_;
  const std::string peer_;
  KeyOutlet outlet_;
  follower::KeyFollower follower_;
  async::Timer retry_{reactor_};
  bool has_answered_ = false;
  bool has_error_ = false;
};

int RunKeyWatch(const Arguments& args) {
  KeyWatcher(args).Run();
  return kSuccess;
}

}  // namespace

Command KeyNewCommand() {
  return {"key new",
          "Make a key with a peer; its application claims the same key by the id",
          {kKeyPeerOption,
           kLabelOption,
           kLengthOption,
           {"--lifetime", "TIME", "How long the peer keeps it unclaimed", "300s"},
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

Command KeyWatchCommand() {
  return {"key watch",
          "Follow a peer's rotating key: a line of JSON now, and one at each change",
          {kKeyPeerOption,
           kLabelOption,
           kLengthOption,
           {"--out", "FILE", "Keep the line in this file instead, while there is a key"}},
          {"pqkx key watch --peer hub --label mqtt",
           "pqkx key watch --peer hub --label mqtt --out /run/mqtt/key.json"},
          RunKeyWatch};
}

}  // namespace pqkx::cli
