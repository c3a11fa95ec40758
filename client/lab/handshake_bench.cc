#include "lab/handshake_bench.h"

#include <algorithm>
#include <deque>

#include "lab/series.h"
#include "pqkx/catalog.h"

namespace pqkx::lab {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kClassicalBaseline = "x25519";

// The schemes to measure: none (the empty call), x25519, and those of the plan.
Result<std::vector<const Kem*>> ChooseKems(const HandshakePlan& plan,
                                           const client::ServerInfo& daemon,
                                           client::Connection& connection, Run& run) {
  const Catalog* catalog = PQKX_TRY(Catalog::Active());
  const auto listed = [&](const Kem* kem) {
    return std::ranges::count(daemon.schemes, kem->name()) > 0;
  };

  std::vector<const Kem*> kems{nullptr};
  const Kem* baseline = catalog->Find(kClassicalBaseline).value();
  if (listed(baseline)) {
    kems.push_back(baseline);
  } else {
    run.skipped.push_back({baseline->name(),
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
  return options;
}

// Every row, and the order in which they take turns.
struct Schedule {
  struct Step {
    Series& series;
    double share;
  };

  // `real_call` is how long a first call took without the emulator.
  Schedule(const HandshakePlan& plan, const std::vector<const Kem*>& kems,
           Clock::duration real_call) {
    const size_t rows = plan.links.size() * kems.size() * plan.connections.size();
    const Effort by_time{.least = 3 * plan.concurrency,
                         .most = 1000 * std::min(plan.concurrency, 10),
                         .time = Clock::duration(20s) / rows};
    const Effort effort = by_time.OrExactly(plan.count);
    for (const EmulatedLink& link : plan.links) {
      const size_t first = all.size();
      for (const Kem* kem : kems) {
        for (const std::string_view connection : plan.connections) {
          all.emplace_back(Series::Setup{plan.address, OptionsFor(plan, kem, link, real_call), link,
                                         connection, plan.concurrency, effort});
        }
      }
      // On a fast link, a change in either host's load outweighs the differences between schemes,
      // so the rows take turns. On a slow one it does not, and each turn would cost round trips.
      const int worthwhile = effort.most / (25 * plan.concurrency);
      const int turns = link.rtt_us <= 10'000 ? std::clamp(worthwhile, 1, 4) : 1;
      for (int turn = 1; turn <= turns; ++turn) {
        for (size_t i = first; i < all.size(); ++i) steps.push_back({all[i], 1.0 * turn / turns});
      }
    }
  }

  std::deque<Series> all;
  std::vector<Step> steps;
};

}  // namespace

Status MeasureHandshakes(HandshakePlan plan, Progress& progress, Run& run) {
  // It stays open, so that no cold handshake is charged for starting the gRPC library.
  client::Connection control(plan.address);
  const Clock::time_point start = Clock::now();
  const client::ServerInfo daemon = PQKX_TRY(control.GetInfo(plan.options.timeout));
  const Clock::duration real_call = Clock::now() - start;
  if (const auto* fingerprint = std::get_if<Fingerprint>(&plan.options.bob)) {
    // Fetched once, as by a client that keeps it.
    plan.options.bob = PQKX_TRY(PublicIdentity::Parse(daemon.identity_public_key, *fingerprint));
  }
  const std::vector<const Kem*> kems = PQKX_TRY(ChooseKems(plan, daemon, control, run));

  Schedule schedule(plan, kems, real_call);
  Status reachable;
  const double steps = schedule.steps.size();
  for (size_t i = 0; i < schedule.steps.size() && reachable && !progress.stopped(); ++i) {
    const auto [series, share] = schedule.steps[i];
    PartOfProgress part(progress, i / steps, (i + 1) / steps);
    series.TakeTurn(share, part);
    if (series.gave_up()) reachable = control.CheckHealth(plan.options.timeout);
  }

  run.daemon = Daemon{plan.address.ToString(), daemon.version};
  auto& rows = run.results.emplace<std::vector<HandshakeResult>>();
  for (const Series& series : schedule.all) {
    HandshakeResult row = series.Row();
    if (row.count > 0) {
      rows.push_back(std::move(row));
    } else if (!reachable && std::ranges::count(run.skipped, row.scheme, &Skipped::scheme) == 0) {
      run.skipped.push_back(
          {row.scheme, "the daemon stopped answering: " + reachable.error().message()});
    }
  }
  return {};
}

}  // namespace pqkx::lab
