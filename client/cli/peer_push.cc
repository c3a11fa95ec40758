#include <fmt/core.h>

#include <ranges>
#include <thread>

#include "cli/peer_flags.h"
#include "cli/peer_patterns.h"
#include "common/config/pushed_values.h"
#include "common/rpc/registry_client.h"
#include "output/json.h"
#include "pqkx/client/local_client.h"
#include "pqkx/config/natural_order.h"
#include "pqkx/text.h"

namespace pqkx::cli {
namespace {

using client::PushState;
using output::Json;

constexpr size_t kPeersInOnePush = 100;  // One change of the registry holds no more.
constexpr size_t kMostReasonsShown = 10;

// An empty value is no longer pushed.
config::PushedValues ValuesToPush(const Arguments& args) {
  config::PushedValues values;
  for (const std::string_view key : config::kPushedSettings) {
    const std::string flag = FlagFor(key);
    if (!args.Has(flag)) continue;
    values.emplace(key, ValueOfOption(flag, config::CheckedValue(key, args.Text(flag))));
  }
  if (args.Has("--no-instant") && !values.emplace("instant", "false").second) {
    throw UsageError("choose --instant or --no-instant");
  }
  for (const std::string& word : args.List("--unset")) {
    const auto* const key = std::ranges::find(config::kPushedSettings, BareName(word), BareName);
    if (key == config::kPushedSettings.end()) {
      throw UsageError(
          "--unset: expected endpoint, rotate, keepalive, instant, claim-window or scheme, not " +
          Quoted(word));
    }
    if (!values.emplace(*key, "").first->second.empty()) {
      throw UsageError("--unset: " + FlagFor(*key) + " is given too; choose one");
    }
  }
  return values;
}

void SendPush(const config::Paths& paths, const std::vector<client::PeerStatus>& peers,
              const config::PushedValues& values) {
  for (size_t first = 0; first < peers.size(); first += kPeersInOnePush) {
    std::vector<std::string> names;
    for (size_t i = first; i < std::min(first + kPeersInOnePush, peers.size()); ++i) {
      names.push_back(peers[i].name);
    }
    const auto sent = rpc::ChangeRegistry(paths.socket, [&](auto& request) {
      request.mutable_push()->mutable_peers()->Add(names.begin(), names.end());
      request.mutable_push()->mutable_values()->insert(values.begin(), values.end());
    });
    if (sent || first == 0) {
      sent.value();
      continue;
    }
    throw std::runtime_error(fmt::format("pushed to {} of {} peers, so run this again: {}", first,
                                         peers.size(), sent.error().message()));
  }
}

// Who has answered what. A peer that is no longer served stays as it was.
class PushProgress {
 public:
  PushProgress(const std::vector<client::PeerStatus>& peers, bool is_bare) : is_bare_(is_bare) {
    for (const client::PeerStatus& peer : peers) peers_.emplace(peer.name, Answer());
  }

  void Follow(const client::DaemonStatus& status) {
    for (const client::PeerStatus& peer : status.peers) {
      const auto found = peers_.find(peer.name);
      if (found == peers_.end()) continue;
      found->second = {peer.push_state, peer.push_reason};
      if (peer.push_state != PushState::kNone) continue;
      // A peer that is not managed has what was asked for, if that was to unset all.
      found->second = is_bare_ ? Answer{PushState::kIgnored, "it has not said that it is managed"}
                               : Answer{PushState::kTaken};
    }
  }

  size_t Count(PushState state) const {
    return std::ranges::count(std::views::values(peers_), state, &Answer::state);
  }

  std::string Summary() const {
    std::string text = fmt::format("taken up by {} of {}", Count(PushState::kTaken),
                                   Counted(peers_.size(), "peer"));
    for (const auto& [state, word] : std::span(kStates).subspan(1)) {
      if (const size_t count = Count(state)) text += fmt::format(", {} {}", count, word);
    }
    return text;
  }

  void NoteWhoHasNot() const {
    for (const auto& [state, word] : std::span(kStates).subspan(1)) {
      std::map<std::string, std::vector<std::string>> by_reason;
      for (const auto& [name, answer] : peers_) {
        if (answer.state == state) by_reason[answer.reason].push_back(name);
      }
      size_t shown = 0;
      for (const auto& [reason, names] : by_reason) {
        if (++shown > kMostReasonsShown) break;
        Note(fmt::format("{}: {}{}{}", word, NameList(names), reason.empty() ? "" : ": ", reason));
      }
      if (shown > kMostReasonsShown) Note("`pqkx status` has the other reasons");
    }
  }

  Json ToJson() const {
    Json json = Json::Object();
    for (const auto& [state, word] : kStates) {
      Json list = Json::Array();
      for (const auto& [name, answer] : peers_) {
        if (answer.state != state) continue;
        list.Push(Json::Object(
            {{"name", name}, {"reason", answer.reason.empty() ? Json() : Json(answer.reason)}}));
      }
      json.Set(word, list);
    }
    return json;
  }

 private:
  struct Answer {
    PushState state = PushState::kPending;
    std::string reason;
  };

  static constexpr std::array kStates{
      std::pair(PushState::kTaken, "taken"), std::pair(PushState::kPending, "pending"),
      std::pair(PushState::kRejected, "rejected"), std::pair(PushState::kIgnored, "ignored")};

  const bool is_bare_;  // The push names no setting.
  std::map<std::string, Answer, config::NaturalOrder> peers_;
};

void AwaitAnswers(const client::LocalClient& daemon, std::chrono::microseconds patience,
                  PushProgress& progress) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds kShortestPause{100};
  constexpr std::chrono::seconds kBetweenNotes{2};
  const auto deadline = Clock::now() + patience;
  auto next_note = Clock::now() + kBetweenNotes;
  std::string noted;
  for (;;) {
    const auto asked = Clock::now();
    const Result<client::DaemonStatus> status = daemon.GetStatus();
    if (status) progress.Follow(*status);
    const auto now = Clock::now();
    // The account outlasts a restart of the daemon, so the wait does too.
    if (now >= deadline) status.value();
    if (progress.Count(PushState::kPending) == 0 || now >= deadline) return;
    if (now >= next_note && progress.Summary() != noted) {
      Note(noted = progress.Summary());
      next_note = now + kBetweenNotes;
    }
    // A large hub should spend its time on the rotations, and not on this question.
    const auto pause = std::max<Clock::duration>(5 * (now - asked), kShortestPause);
    std::this_thread::sleep_until(std::min<Clock::time_point>(now + pause, deadline));
  }
}

int RunPeerPush(const Arguments& args) {
  const std::vector<std::string> patterns = PeerPatterns(args);
  const config::PushedValues values = ValuesToPush(args);
  const auto patience = args.Has("--wait") ? args.Duration("--wait") : std::chrono::microseconds();
  const client::LocalClient daemon(args.paths().socket);
  const client::DaemonStatus before = MatchingPeers(daemon.GetStatus().value(), patterns);
  const auto scheme = values.find("scheme");
  if (scheme != values.end() && !scheme->second.empty() &&
      std::ranges::count(before.schemes, scheme->second) == 0) {
    throw std::runtime_error("this host would refuse the scheme " + scheme->second +
                             "; add it to `allow` first");
  }
  std::vector<std::string> suspended;
  suspended.reserve(before.suspended.size());
  for (const client::SuspendedPeer& peer : before.suspended) suspended.push_back(peer.name);
  if (!suspended.empty()) Note("nothing is pushed to a suspended peer: " + NameList(suspended));
  if (before.peers.empty()) throw std::runtime_error("there is no peer to push to");

  SendPush(args.paths(), before.peers, values);
  Note("pushed to " + Counted(before.peers.size(), "peer"));
  PushProgress progress(before.peers, /*is_bare=*/values.empty());
  AwaitAnswers(daemon, patience, progress);
  if (args.Has("--wait")) Note(progress.Summary());
  progress.NoteWhoHasNot();
  if (args.json()) {
    Json json = progress.ToJson();
    Json skipped = Json::Array();
    for (const std::string& name : suspended) skipped.Push(name);
    json.Set("suspended", skipped);
    PrintJson(json);
  }
  const bool all_took_it =
      suspended.empty() && progress.Count(PushState::kTaken) == before.peers.size();
  return all_took_it || !args.Has("--wait") ? kSuccess : kFailure;
}

}  // namespace

Command PeerPushCommand() {
  return {"peer push",
          "Change how managed peers call this host; each tries the change, and may reject it",
          {PatternsOption(/*required=*/true),
           {"--endpoint", "HOST:PORT", "Where they reach this host, or a list A,B"},
           {"--rotate", "TIME", "How often they renew the rotating key"},
           {"--keepalive", "TIME|off", "How often they check the connection between rotations"},
           {"--instant", "", "Make keys from the last rotation, with no traffic"},
           {"--no-instant", "", "Stop doing that"},
           {"--claim-window", "TIME", "How long an instant key can be claimed, at least"},
           {"--scheme", "S", "One of the tier standard; this host follows each peer to it"},
           {.name = "--unset",
            .value = "SETTING",
            .help = "Return these to what each peer's own file says",
            .repeated = true},
           {"--wait", "TIME", "Show progress, and exit with 1 unless all take it up in this time"}},
          {"pqkx peer push sensor-1 sensor-2 --rotate 1h --wait 1m",
           "pqkx peer push '*' --endpoint new.example,old.example",
           "pqkx peer push 'sensor-*' --unset rotate"},
          RunPeerPush};
}

}  // namespace pqkx::cli
