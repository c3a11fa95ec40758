#include <poll.h>

#include "cli/key.h"
#include "cli/stop_signals.h"
#include "follower/key_follower.h"
#include "pqkx/config/files.h"

namespace pqkx::cli {
namespace {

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
