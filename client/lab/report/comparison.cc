#include "lab/report/comparison.h"

#include <algorithm>
#include <map>
#include <set>

#include "lab/sheets.h"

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

void AddCost(std::vector<Ranking>& rankings, const Ranking& blank, Cost cost) {
  const auto found = std::ranges::find_if(rankings, [&](const Ranking& ranking) {
    return ranking.setting == blank.setting && ranking.connection == blank.connection;
  });
  (found == rankings.end() ? rankings.emplace_back(blank) : *found)
      .costs.push_back(std::move(cost));
}

std::vector<Ranking> RankDevice(const Device& device) {
  const bool emulated = device.emulated();
  const std::string name = device.name + (emulated ? " (emulated)" : "");
  std::vector<Ranking> rankings;
  for (const Run& run : device.runs) {
    if (const auto* rows = std::get_if<std::vector<KemResult>>(&run.results)) {
      for (const KemResult& row : *rows) {
        const double bytes = row.public_key_bytes + row.ciphertext_bytes;
        AddCost(rankings, {name, std::string(kNoNetwork), "", emulated},
                {row, row.exchange.median, bytes, row.failures > 0});
      }
    }
    if (const auto* rows = std::get_if<std::vector<HandshakeResult>>(&run.results)) {
      for (const HandshakeResult& row : *rows) {
        if (row.failures >= row.count) continue;  // It has no time to show.
        const double bytes = row.wire_bytes.value_or(row.message_bytes).total();
        AddCost(rankings, {name, SettingText(row), row.connection, emulated || row.link.emulated},
                {row, row.latency_us.p50, bytes, row.failures > 0});
      }
    }
  }
  return rankings;
}

}  // namespace

std::vector<Device> GroupByDevice(std::vector<Run> runs) {
  std::vector<Gathering> gatherings;
  for (Run& run : runs) {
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
      all.push_back(std::move(ranking));
    }
  }
  return all;
}

std::vector<Cost> Eligible(const Ranking& ranking, const Requirement& requirement) {
  std::vector<Cost> eligible;
  for (const Cost& cost : ranking.costs) {
    if (cost.failed || cost.facts.classical_bits < requirement.classical_bits) continue;
    for (const Tier tier : {Tier::kStandard, Tier::kResearch, Tier::kInsecure}) {
      if (tier <= requirement.tier && cost.facts.tier == Name(tier)) eligible.push_back(cost);
    }
  }
  return eligible;
}

}  // namespace pqkx::lab
