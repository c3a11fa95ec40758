#include "lab/handshake_bench.h"

#include <arpa/inet.h>

#include <algorithm>
#include <deque>
#include <future>

#include "common/net/reactor.h"
#include "common/net/tcp_dial.h"
#include "pqkx/catalog.h"

namespace pqkx::lab {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kClassicalBaseline = "x25519";

constexpr int kLeastUnderLoss = 20;  // Fewer would often meet no loss at all.

// On a link this slow the processors are nearly idle, so rows run at once, each on its own link.
constexpr int64_t kSlowRoundTripUs = 500'000;
constexpr size_t kMostConnectionsAtOnce = 16;

// The first of a name's addresses to connect. Without it every new connection would be charged for
// a lookup and for addresses that are silent, and the relay would wait for those until TCP gave up.
Result<client::Address> NumericAddress(const client::Address& address) {
  if (in6_addr parsed{}; inet_pton(AF_INET, address.host.c_str(), &parsed) == 1 ||
                         inet_pton(AF_INET6, address.host.c_str(), &parsed) == 1) {
    return address;
  }
  net::Reactor reactor;
  std::optional<Result<net::TcpConnection>> outcome;
  const auto dial = net::DialTcp(reactor, {.endpoints = {address}}, [&](auto connection) {
    outcome.emplace(std::move(connection));
    reactor.Stop();
  });
  reactor.Run();
  if (!*outcome) return outcome->error();
  return client::Address::Parse((*outcome)->dialed.address);
}

// The schemes to measure: none (the empty call), x25519, and those of the plan.
Result<std::vector<const Kem*>> ChooseKems(const HandshakePlan& plan,
                                           const client::ServerInfo& daemon,
                                           client::Connection& connection,
                                           std::vector<Skipped>& skipped) {
  const Catalog* catalog = PQKX_TRY(Catalog::Active());
  const auto listed = [&](const Kem* kem) {
    return std::ranges::count(daemon.schemes, kem->name()) > 0;
  };

  std::vector<const Kem*> kems{nullptr};
  const Kem* baseline = catalog->Find(kClassicalBaseline).value();
  if (listed(baseline)) {
    kems.push_back(baseline);
  } else {
    skipped.push_back({baseline->name(),
                       "the daemon does not allow it; for this baseline, start pqkxd with "
                       "--allow standard,research,x25519"});
  }
  for (const Kem* kem : plan.kems.empty() ? catalog->kems() : plan.kems) {
    if (!listed(kem)) {
      if (plan.kems.empty()) continue;
      // The daemon's refusal says what it does allow.
      client::HandshakeOptions options = plan.options;
      options.kem = kem;
      const client::HandshakeReport trial = connection.Handshake(options);
      if (!trial.secret) return trial.secret.error();
    }
    if (std::ranges::count(kems, kem) == 0) kems.push_back(kem);
  }
  return kems;
}

client::HandshakeOptions OptionsFor(const HandshakePlan& plan, const Kem* kem,
                                    const EmulatedLink& link, Clock::duration real_call) {
  client::HandshakeOptions options = plan.options;
  options.kem = kem;
  if (options.timeout == client::kFollowLink) {
    if (!link.emulated) return options;
    // The relay acknowledges every byte at once, so no progress can be seen through it.
    options.timeout = client::kDefaultTimeout + 10 * plan.concurrency * real_call;
  }
  // Enough for connecting and one retry, while the other connections use the link too.
  const size_t bytes = 1000 + (kem ? 2 * MaxNoiseMessageSize(*kem) : 0);
  options.timeout +=
      std::chrono::microseconds(5 * link.rtt_us) + 2 * plan.concurrency * SendingTime(link, bytes);
  if (link.packets) options.timeout += std::chrono::microseconds(10 * link.packets->jitter_us);
  // TCP doubles its wait each time that it resends a packet. This allows for five times or so.
  if (link.lossy()) options.timeout += 30s + std::chrono::microseconds(60 * link.rtt_us);
  return options;
}

// A change in either host's load can outweigh the differences between schemes, so the rows take
// turns. Each turn costs a connection and a warm-up.
int TurnsOn(const EmulatedLink& link, const Effort& effort, int concurrency) {
  if (link.rtt_us >= kSlowRoundTripUs) return 1;
  if (link.rtt_us <= 10'000) return std::clamp(effort.most / (25 * concurrency), 1, 4);
  return std::clamp(effort.least / (3 * concurrency), 1, 6);
}

// Every row, and the order in which they take turns.
struct Schedule {
  struct Step {
    std::vector<Series*> at_once;
    double share;
  };

  // `real_call` is how long a first call took without the emulator.
  Schedule(const HandshakePlan& plan, const std::vector<const Kem*>& kems,
           Clock::duration real_call, std::deque<Series>& series)
      : all(series) {
    const size_t rows = plan.links.size() * kems.size() * plan.connections.size();
    for (const EmulatedLink& link : plan.links) {
      const Effort by_time{.least = std::max(link.lossy() ? kLeastUnderLoss : kLeastForAnInterval,
                                             3 * plan.concurrency),
                           .most = 1000 * std::min(plan.concurrency, 10),
                           .time = Clock::duration(20s) / rows};
      const Effort effort = by_time.OrExactly(plan.count);
      const size_t first = all.size();
      for (const Kem* kem : kems) {
        for (const std::string_view connection : plan.connections) {
          all.emplace_back(Series::Setup{plan.address, OptionsFor(plan, kem, link, real_call), link,
                                         connection, plan.concurrency, effort});
        }
      }
      const int turns = TurnsOn(link, effort, plan.concurrency);
      const size_t at_once =
          link.rtt_us >= kSlowRoundTripUs ? kMostConnectionsAtOnce / plan.concurrency : 1;
      for (int turn = 1; turn <= turns; ++turn) AddTurn(first, 1.0 * turn / turns, at_once);
    }
  }

  void AddTurn(size_t first, double share, size_t at_once) {
    for (size_t i = first; i < all.size(); ++i) {
      const bool joins = i > first && steps.back().at_once.size() < at_once && !all[i].slow() &&
                         !all[i - 1].slow();
      if (!joins) steps.push_back({{}, share});
      steps.back().at_once.push_back(&all[i]);
    }
  }

  std::deque<Series>& all;
  std::vector<Step> steps;
};

// Stops with `whole`, and shows nothing.
class Unshown final : public Progress {
 public:
  explicit Unshown(const Progress& whole) : whole_(whole) {}
  bool stopped() const override { return whole_.stopped(); }

 private:
  const Progress& whole_;
};

// The last row's progress stands for all.
void TakeStep(const Schedule::Step& step, Progress& progress) {
  Unshown unshown(progress);
  std::vector<std::future<void>> others;
  for (Series* series : std::span(step.at_once).first(step.at_once.size() - 1)) {
    others.push_back(
        std::async(std::launch::async, [&, series] { series->TakeTurn(step.share, unshown); }));
  }
  step.at_once.back()->TakeTurn(step.share, progress);
  for (std::future<void>& other : others) other.get();
}

}  // namespace

Status HandshakeBench::Measure(HandshakePlan plan, Progress& progress) {
  // It stays open, so that no cold handshake is charged for starting the gRPC library.
  client::Connection control(plan.address);
  const Clock::time_point start = Clock::now();
  const client::ServerInfo daemon = PQKX_TRY(control.GetInfo(plan.options.timeout));
  const Clock::duration real_call = Clock::now() - start;
  if (const auto* fingerprint = std::get_if<Fingerprint>(&plan.options.bob)) {
    // Fetched once, as by a client that keeps it.
    plan.options.bob = PQKX_TRY(PublicIdentity::Parse(daemon.identity_public_key, *fingerprint));
  } else if (plan.trusts_daemon) {
    plan.options.bob = PQKX_TRY(PublicIdentity::Parse(daemon.identity_public_key));
  }
  std::vector<Skipped> skipped;
  const std::vector<const Kem*> kems = PQKX_TRY(ChooseKems(plan, daemon, control, skipped));
  const std::string named = plan.address.ToString();
  plan.address = PQKX_TRY(NumericAddress(plan.address));

  std::unique_lock lock(mutex_);
  daemon_ = Daemon{named, daemon.version};
  skipped_ = std::move(skipped);
  const Schedule schedule(plan, kems, real_call, all_);
  lock.unlock();

  const double steps = schedule.steps.size();
  for (size_t i = 0; i < schedule.steps.size() && reachable_ && !progress.stopped(); ++i) {
    const Schedule::Step& step = schedule.steps[i];
    PartOfProgress part(progress, i / steps, (i + 1) / steps);
    TakeStep(step, part);
    if (std::ranges::none_of(step.at_once, &Series::gave_up)) continue;
    const Status health = control.CheckHealth(plan.options.timeout);
    const std::lock_guard guard(mutex_);
    reachable_ = health;
  }
  return {};
}

void HandshakeBench::Report(Run& run) const {
  const std::lock_guard lock(mutex_);
  run.daemon = daemon_;
  run.skipped = skipped_;
  auto& rows = run.results.emplace<std::vector<HandshakeResult>>();
  for (const Series& series : all_) {
    HandshakeResult row = series.Row();
    if (row.count > 0) {
      rows.push_back(std::move(row));
    } else if (!reachable_ && std::ranges::count(run.skipped, row.scheme, &Skipped::scheme) == 0) {
      run.skipped.push_back(
          {row.scheme, "the daemon stopped answering: " + reachable_.error().message()});
    }
  }
}

}  // namespace pqkx::lab
