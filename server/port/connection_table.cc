#include "server/port/connection_table.h"

#include <algorithm>
#include <utility>

#include "server/system/process.h"

namespace pqkx::server {

size_t SpareDescriptors() { return std::min<size_t>(DescriptorLimit() / 2, 4096); }

// Each turn is a job of its own, so the reactor looks for other callers between any two.
ConnectionTable::ConnectionTable(net::Reactor& reactor, Node& node, size_t largest_request_bytes)
    : reactor_(reactor),
      node_(node),
      monitor_(node.environment().monitor),
      largest_request_bytes_(largest_request_bytes),
      most_descriptors_(DescriptorLimit() - SpareDescriptors()),
      turns_(1, [&reactor](async::Job turn) { reactor.Post(std::move(turn)); }) {}

size_t ConnectionTable::capacity() const {
  return std::min<size_t>(node_.limits().connections, most_descriptors_);
}

bool ConnectionTable::Admit(net::Socket socket, const CallerAddress& caller, bool is_proxied) {
  const async::Time now = reactor_.Now();
  const Id id = ++last_id_;
  const auto admission = slots_.Admit(caller.source, id, capacity());
  if (admission.outcome != Admitted::kYes) last_refusal_ = now;
  if (admission.outcome == Admitted::kNo) {
    if (full_log_.Allow(now)) {
      monitor_.Log(Monitor::Level::kWarning, caller.host, ": refused a connection: ", capacity(),
                   " are open, which is limits.", capacity_name());
    }
    return false;
  }
  if (admission.outcome == Admitted::kByDisplacing) {
    entries_.at(admission.displaced).connection->Close();
  }

  const auto inbound = std::make_shared<InboundConnection>();
  inbound->id = id;
  inbound->source = caller.source;
  inbound->opened = now;
  inbound->is_proxied = is_proxied;
  PortConnection::Owner& owner = *this;
  entries_[id] = {std::make_shared<PortConnection>(reactor_, node_, owner, std::move(socket),
                                                   caller, inbound, largest_request_bytes_),
                  admission.ticket};
  return true;
}

void ConnectionTable::CloseAll() {
  while (!entries_.empty()) entries_.begin()->second.connection->Close();
}

void ConnectionTable::Closed(PortConnection& connection) {
  const auto closed = entries_.extract(connection.inbound().id);
  Entry& entry = closed.mapped();
  SetCharge(entry, 0);
  slots_.Release(connection.inbound().source, entry.ticket);
  reactor_.Defer([last = std::move(entry.connection)] {});
}

void ConnectionTable::WantTurn(PortConnection& connection) {
  const InboundConnection& inbound = connection.inbound();
  if (std::exchange(entries_.at(inbound.id).wants_turn, true)) return;
  turns_.Submit(inbound.source, [this, id = inbound.id] {
    if (const auto found = entries_.find(id); found != entries_.end()) {
      found->second.wants_turn = false;
      found->second.connection->TakeTurn();
    }
    turns_.Release();
  });
}

// The other quarter of the memory is for stored keys.
void ConnectionTable::Recharge(PortConnection& connection) {
  SetCharge(entries_.at(connection.inbound().id), connection.charge());
  const uint64_t budget = (uint64_t{1} << 20) * node_.limits().memory_mib / 4 * 3;
  while (total_charge_ > budget) CloseHeaviest();
}

void ConnectionTable::SetCharge(Entry& entry, size_t charge) {
  const size_t old = std::exchange(entry.charge, charge);
  if (old == charge) return;
  total_charge_ += charge - old;
  const Source& source = entry.connection->inbound().source;
  size_t& held = charges_[source];
  held += charge - old;
  if (held == 0) charges_.erase(source);
}

// The heaviest connection of the address that holds most.
void ConnectionTable::CloseHeaviest() {
  const Source source =
      std::ranges::max_element(charges_, {}, [](const auto& held) { return held.second; })->first;
  const auto heaviest = std::ranges::max_element(entries_, {}, [&](const auto& entry) {
    return entry.second.connection->inbound().source == source ? entry.second.charge : 0;
  });
  heaviest->second.connection->Close();
  last_cut_for_memory_ = reactor_.Now();
  monitor_.CountRefusal(Reason::kResourceExhausted);
  if (!memory_log_.Allow(last_cut_for_memory_)) return;
  monitor_.Log(Monitor::Level::kWarning, source,
               ": closed a connection: its address holds most memory, and limits.memory_mib is ",
               node_.limits().memory_mib);
}

void ConnectionTable::Refused(const Source& source, const Error& why) {
  monitor_.CountRefusal(why.reason());
  monitor_.Log(
      node_.refusal_log().Allow(reactor_.Now()) ? Monitor::Level::kInfo : Monitor::Level::kDebug,
      source, ": refused: ", why.message());
}

void ConnectionTable::RefusedProxy(const std::string& proxy, const Error& why) {
  last_proxy_fault_ = reactor_.Now();
  proxy_fault_ = proxy + ": refused a connection: " + why.message();
  monitor_.CountRefusal(why.reason());
  monitor_.Log(
      proxy_log_.Allow(last_proxy_fault_) ? Monitor::Level::kWarning : Monitor::Level::kDebug,
      proxy_fault_);
}

std::string_view ConnectionTable::capacity_name() const {
  return std::cmp_less(most_descriptors_, node_.limits().connections)
             ? "connections, as lowered by `ulimit -n`"
             : "connections";
}

std::vector<std::string> ConnectionTable::Problems() const {
  const async::Time now = reactor_.Now();
  std::vector<std::string> problems;
  for (const auto& problem :
       {RefusalProblem(capacity_name(), capacity(), last_refusal_, now),
        RefusalProblem("memory_mib", node_.limits().memory_mib, last_cut_for_memory_, now)}) {
    if (problem) problems.push_back(*problem);
  }
  // Any stranger can send a bad header, so that is a problem only while no peer gets through.
  const auto is_peer = [](const auto& entry) { return entry.second.connection->inbound().is_peer; };
  if (last_proxy_fault_ > now - std::chrono::minutes(5) &&
      std::ranges::none_of(entries_, is_peer)) {
    problems.push_back(proxy_fault_);
  }
  return problems;
}

}  // namespace pqkx::server
