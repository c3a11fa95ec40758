#include <charconv>

#include "cli/key.h"
#include "cli/key_history.h"
#include "cli/key_outlet.h"
#include "cli/stop_signals.h"
#include "common/config/accounts.h"
#include "common/config/apps.h"
#include "follower/key_follower.h"
#include "follower/replaceable_file.h"
#include "pqkx/text.h"

namespace pqkx::cli {
namespace {

constexpr std::chrono::seconds kPskOverlap{10};
constexpr size_t kLargestKeyFile = 16 << 20;

std::string ChosenPeers(const Arguments& args) {
  if (!follower::IsPattern(args.Text("--peer"))) return ChosenPeer(args);
  const auto patterns = args.Parsed("--peer", config::ParsePatterns);
  if (patterns.size() > 1) throw UsageError("--peer: give one name or one pattern");
  return patterns.front();
}

KeyFormat ChosenFormat(const Arguments& args) {
  if (args.Has("--template") && args.Has("--format")) {
    throw UsageError("give either --format or --template");
  }
  KeyFormat format =
      args.Has("--template")
          ? ValueOfOption("--template", KeyFormat::FromTemplate(args.All("--template")))
          : args.Parsed("--format", KeyFormat::Named);
  if (args.json() && (args.Has("--template") || ToLower(args.Text("--format")) != "json")) {
    throw UsageError("--json cannot go with another format");
  }
  if (!format.is_line() && !args.Has("--out") && !args.Has("--exec")) {
    throw UsageError("this format needs --out or --exec, since nothing marks where a change ends");
  }
  if ((args.Has("--overlap") || follower::IsPattern(args.Text("--peer"))) && !format.is_list()) {
    throw UsageError(
        "--overlap, or a pattern for peers, needs --format psk or --template; the others hold one "
        "key");
  }
  return format;
}

// `key watch` replaces and removes this file, so a slip must not cost another one.
std::filesystem::path ChosenKeyFile(const Arguments& args, const KeyFormat& format) {
  namespace fs = std::filesystem;
  if (!args.Has("--out")) return {};
  fs::path file = args.Text("--out");
  if (file.empty() || !fs::is_directory(fs::absolute(file).parent_path())) {
    throw UsageError("--out: name a file in a folder that exists");
  }
  follower::CheckReplaceable(file).value();
  if (!fs::exists(file)) return file;
  const auto old =
      config::ReadFile(file, std::min<uintmax_t>(fs::file_size(file), kLargestKeyFile));
  if (!old && old.error().reason() == Reason::kPermissionDenied) {
    throw std::runtime_error(old.error().message());
  }
  if (old && (old->empty() || format.Resembles(*old, ChosenLength(args)))) return file;
  throw std::runtime_error(file.string() +
                           " exists and is not a key file; remove it, or name another");
}

Result<unsigned> ParseKeyFileMode(std::string_view text) {
  unsigned mode = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), mode, 8);
  if (error != std::errc() || end != text.data() + text.size() || (mode & ~0660U) != 0 ||
      (mode & 0400) == 0) {
    return Error(Reason::kInvalidArgument, "expected a mode such as 0600 or 0640, which lets the ",
                 "owner read and gives others nothing, not ", Quoted(text));
  }
  return mode;
}

config::WriteOptions ChosenAccess(const Arguments& args) {
  if ((args.Has("--owner") || args.Has("--mode")) && !args.Has("--out")) {
    throw UsageError("--owner and --mode need --out");
  }
  config::WriteOptions access{.mode = args.Parsed("--mode", ParseKeyFileMode), .replace = true};
  if (!args.Has("--owner")) return access;
  const std::string_view owner = args.Text("--owner");
  const size_t colon = owner.find(':');
  if (colon != 0) access.user = ValueOfOption("--owner", config::ParseUser(owner.substr(0, colon)));
  if (colon != std::string_view::npos) {
    access.group = ValueOfOption("--owner", config::ParseGroup(owner.substr(colon + 1)));
  }
  return access;
}

KeyOutlet::Options ChosenOutlet(const Arguments& args) {
  // An unset variable in a script must not send the keys to standard output.
  if (args.Has("--exec") && args.Text("--exec").empty()) throw UsageError("--exec: it is empty");
  const KeyFormat format = ChosenFormat(args);
  return {format, ChosenKeyFile(args, format), ChosenAccess(args), args.Text("--exec"),
          args.PositiveDuration("--timeout")};
}

KeyHistory::Timing ChosenTiming(const Arguments& args) {
  KeyHistory::Timing timing{.delay = args.Duration("--delay"), .overlap = {}};
  if (ToLower(args.Text("--format")) == "psk") timing.overlap = kPskOverlap;
  if (args.Has("--overlap")) timing.overlap = args.Duration("--overlap");
  return timing;
}

class KeyWatcher {
 public:
  explicit KeyWatcher(const Arguments& args)
      : peer_(ChosenPeers(args)),
        outlet_(reactor_, ChosenOutlet(args)),
        timing_(ChosenTiming(args)),
        follower_(reactor_, {args.paths().socket, ChosenLabel(args), ChosenLength(args)},
                  [this] { Update(); }) {}

  int Run() {
    StopOnSignals(reactor_);
    follower_.Follow(peer_);
    try {
      reactor_.Run();
    } catch (...) {
      outlet_.Close();
      throw;
    }
    return outlet_.Close() ? kSuccess : kFailure;
  }

 private:
  static constexpr std::chrono::milliseconds kPauseForReader{250};
  // A large fleet's keys change many times a second, and each change rewrites the whole list.
  static constexpr std::chrono::milliseconds kPauseForFleet{500};

  std::vector<ShownKey> KeysToShow(const follower::FollowedKey& state, async::Time now) {
    auto before = std::exchange(histories_, {});
    std::vector<ShownKey> keys;
    async::Time next_change = async::kNever;
    const auto add = [&](const std::string& peer, const follower::RotatingKey& in_force) {
      auto earlier = before.extract(peer);
      if (earlier && earlier.mapped().Continues(in_force)) histories_.insert(std::move(earlier));
      auto& [name, history] = *histories_.try_emplace(peer, timing_).first;
      history.Follow(in_force, now);
      next_change = std::min(next_change, history.NextChange(now));
      for (const follower::RotatingKey* key : history.Shown(now)) keys.push_back({name, key});
    };
    if (state.key) add(peer_, *state.key);
    for (const auto& [peer, key] : state.keys) add(peer, key);
    timer_.Set(next_change, [this] { Update(); });
    return keys;
  }

  void Update() {
    const async::Time now = reactor_.Now();
    if (!outlet_.has_room()) return timer_.Set(now + kPauseForReader, [this] { Update(); });
    if (now < next_update_) return timer_.Set(next_update_, [this] { Update(); });
    if (follower::IsPattern(peer_)) next_update_ = now + kPauseForFleet;

    const follower::FollowedKey& state = follower_.Current(peer_);
    const bool had_error = std::exchange(has_error_, state.error.has_value());
    has_answered_ |= !state.error;

    const std::vector<ShownKey> keys = KeysToShow(state, now);
    // Keys that an earlier run left behind go in any case.
    if (has_answered_ || !outlet_.is_standard_output()) outlet_.Show(keys);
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
  const KeyHistory::Timing timing_;
  std::map<std::string, KeyHistory> histories_;  // Of the peers that have a key.
  async::Time next_update_ = async::Time::min();
  follower::KeyFollower follower_;
  async::Timer timer_{reactor_};
  bool has_answered_ = false;
  bool has_error_ = false;
};

}  // namespace

Command KeyWatchCommand() {
  return {
      "key watch",
      "Follow a peer's rotating key: print it, keep it in a file, or hand it to a command",
      {{"--peer", "NAME", "The other host; in a list, * stands for any text", "", true},
       kLabelOption,
       kLengthOption,
       {"--format", "FORMAT", "json, raw, hex, base64, or psk for lines of ID:HEX", "json"},
       {.name = "--template",
        .value = "LINE",
        .help = "A line of your own format, with {hex}, {base64}, {id} or {peer}; can be repeated",
        .repeated = true},
       {"--out", "FILE", "Keep the key in this file, while there is one"},
       {"--owner", "USER[:GROUP]", "Give that file to them"},
       {"--mode", "MODE", "That file's permissions", "0600"},
       {"--exec", "COMMAND", "Run this after each change, with the key on its standard input"},
       {"--timeout", "TIME", "Longest wait for that command, before it is killed and retried",
        "10s"},
       {"--overlap", "TIME", "Keep the previous key in a list for this long; 10s for psk"},
       {"--delay", "TIME", "Change keys this much later, so that a server is ready first", "0"}},
      {"pqkx key watch --peer hub --label mqtt",
       "pqkx key watch --peer hub --label mqtt --out /run/mqtt/key.json",
       "pqkx key watch --peer pi --label mqtt --format psk --out /run/mqtt/psk --owner mosquitto "
       "--exec 'systemctl reload mosquitto'"},
      [](const Arguments& args) { return KeyWatcher(args).Run(); }};
}

}  // namespace pqkx::cli
