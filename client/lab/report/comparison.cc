#include "lab/report/comparison.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "lab/data_plan.h"
#include "lab/sheets.h"
#include "pqkx/config/retired_schemes.h"

namespace pqkx::lab {
namespace {

// A name for each thing that `run` measured.
std::set<std::string> Subjects(const Run& run) {
  std::set<std::string> subjects;
  if (const auto* handshakes = std::get_if<std::vector<HandshakeResult>>(&run.results)) {
    for (const auto& row : *handshakes)
      subjects.insert(row.scheme + row.connection + SettingText(row));
  } else if (const auto* kems = std::get_if<std::vector<KemResult>>(&run.results)) {
    for (const auto& row : *kems) subjects.insert(row.scheme);
  }
  return subjects;
}

struct Gathering {
  bool Admits(const Run& run, const std::set<std::string>& more) const {
    const Run& first = device.runs.front();
    // A label outranks the names of the hosts, which in containers change from run to run.
    const bool same_hosts = run.environment.host == first.environment.host &&
                            (daemon.empty() || !run.daemon || run.daemon->address == daemon);
    return run.label == first.label && (same_hosts || !run.label.empty()) &&
           MachineText(run.environment) == MachineText(first.environment) &&
           run.environment.emulation == first.environment.emulation &&
           std::ranges::none_of(more, [&](const auto& name) { return subjects.contains(name); });
  }

  std::string Name() const {
    const Run& first = device.runs.front();
    if (!first.label.empty()) return first.label;
    return first.environment.host + (daemon.empty() ? "" : " to " + daemon);
  }

  Device device;
  std::string daemon;
  std::set<std::string> subjects;
};

Cost CostOf(const KemResult& row) {
  const Timing& time = row.exchange;
  const double bytes = row.public_key_bytes + row.ciphertext_bytes;
  Cost cost{row,         row.count,     row.failures > 0,
            time.median, time.interval, {row.keygen.median, row.encaps.median, row.decaps.median},
            bytes,       bytes};
  // A file of release 0.1 has only the distance between the quartiles, which bounds them both.
  if (!cost.interval && row.count >= kLeastForQuartiles) {
    cost.interval = {std::max(time.median - time.iqr, 0.0), time.median + time.iqr};
  }
  return cost;
}

Cost CostOf(const HandshakeResult& row) {
  const Phases& us = row.phases_us;
  return {.facts = row,
          .count = row.count,
          .failed = row.failures > 0,
          .time_us = row.latency_us.p50,
          .interval = row.MedianInterval(),
          .parts_us = {us.connect, us.keygen, us.wait, us.decaps, us.confirm},
          .bytes = IpBytes(row),
          .message_bytes = std::round(row.message_bytes.total()),
          .handshake = row};
}

// An empty call has one round trip to a handshake's two. Connecting adds one to each.
double FloorFrom(const HandshakeResult& empty_call) {
  return empty_call.latency_us.min * (empty_call.connection == kCold ? 3.0 / 2 : 2);
}

// A file has the rating of its day, which must not outlive the scheme's fall.
void Rerate(Run& run) {
  std::visit(
      []<typename Row>(std::vector<Row>& rows) {
        if constexpr (std::derived_from<Row, SchemeRating>) {
          for (SchemeRating& rating : rows) {
            if (!config::IsRetired(rating.scheme)) continue;
            rating.tier = Name(Tier::kInsecure);
            if (const auto kem = FindKem(rating.scheme)) rating = SchemeRating::Of((*kem)->info());
          }
        }
      },
      run.results);
}

std::vector<Ranking> RankDevice(const Device& device) {
  const bool emulated = device.emulated();
  const std::string name = device.name + (emulated ? " (emulated)" : "");
  std::vector<Ranking> rankings;
  const auto find = [&](const Ranking& blank) -> Ranking& {
    const auto found = std::ranges::find(rankings, blank.Circumstances(), &Ranking::Circumstances);
    return found == rankings.end() ? rankings.emplace_back(blank) : *found;
  };
  for (const Run& run : device.runs) {
    if (const auto* rows = std::get_if<std::vector<KemResult>>(&run.results)) {
      for (const KemResult& row : *rows) {
        find({name, std::string(kNoNetwork), "", emulated}).costs.push_back(CostOf(row));
      }
    }
    if (const auto* rows = std::get_if<std::vector<HandshakeResult>>(&run.results)) {
      for (const HandshakeResult& row : *rows) {
        if (row.failures >= row.count) continue;  // It has no time to show.
        Ranking& ranking =
            find({name, SettingText(row), row.connection, emulated || row.link.emulated});
        if (row.scheme == kEmptyCall) {
          ranking.floor_us = FloorFrom(row);
        } else {
          ranking.costs.push_back(CostOf(row));
        }
      }
    }
  }
  std::erase_if(rankings, [](const Ranking& ranking) { return ranking.costs.empty(); });
  return rankings;
}

}  // namespace

std::vector<Device> GroupByDevice(std::vector<Run> runs) {
  std::vector<Gathering> gatherings;
  for (Run& run : runs) {
    Rerate(run);
    std::set<std::string> subjects = Subjects(run);
    const auto found = std::ranges::find_if(
        gatherings, [&](const auto& one) { return one.Admits(run, subjects); });
    Gathering& gathering = found == gatherings.end() ? gatherings.emplace_back() : *found;
    if (run.daemon) gathering.daemon = run.daemon->address;
    gathering.subjects.merge(subjects);
    gathering.device.runs.push_back(std::move(run));
  }

  std::vector<Device> devices;
  std::set<std::string> names;
  for (Gathering& gathering : gatherings) {
    std::string name = gathering.Name();
    for (int copy = 2; !names.insert(name).second; ++copy) {
      name = gathering.Name() + " #" + std::to_string(copy);
    }
    devices.push_back({name, std::move(gathering.device.runs)});
  }
  return devices;
}

std::vector<Ranking> Rank(const std::vector<Device>& devices) {
  std::vector<Ranking> all;
  for (const Device& device : devices) {
    for (Ranking& ranking : RankDevice(device)) {
      std::ranges::sort(ranking.costs, {}, &Cost::time_us);
      // An empty call opens a stream, and on a fast link that can outweigh a small handshake.
      for (const Cost& cost : ranking.costs) {
        if (!cost.handshake) continue;
        ranking.floor_us = std::min(ranking.floor_us, cost.handshake->latency_us.min);
      }
      all.push_back(std::move(ranking));
    }
  }
  return all;
}

}  // namespace pqkx::lab
