#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "server/node/fair_slots.h"
#include "server/port/port_connection.h"
#include "server/system/fair_queue.h"

namespace pqkx::server {

// The connections to the port. It shares three things out by address: their places, their memory,
// and the turns at reading.
class ConnectionTable final : PortConnection::Owner {
 public:
  ConnectionTable(net::Reactor& reactor, Node& node, size_t largest_request_bytes);

  // False if there is no room. It may close another address's connection to make some.
  bool Admit(net::Socket socket, const CallerAddress& caller, bool is_proxied);

  // It must be called before the node or the table is destroyed.
  void CloseAll();

  void RefusedProxy(const std::string& proxy, const Error& why) override;

  // Why callers have lately been turned away.
  std::vector<std::string> Problems() const;

 private:
  using Id = uint64_t;

  struct Entry {
    std::shared_ptr<PortConnection> connection;
    FairSlots<Id>::Ticket ticket = 0;
    size_t charge = 0;
    bool wants_turn = false;
  };

  void WantTurn(PortConnection& connection) override;
  void Recharge(PortConnection& connection) override;
  void Closed(PortConnection& connection) override;
  void Refused(const Source& source, const Error& why) override;

  void SetCharge(Entry& entry, size_t charge);
  void CloseHeaviest();
  size_t capacity() const;
  std::string_view capacity_name() const;

  net::Reactor& reactor_;
  Node& node_;
  Monitor& monitor_;
  const size_t largest_request_bytes_;
  const size_t most_descriptors_;

  std::map<Id, Entry> entries_;
  FairSlots<Id> slots_;
  Id last_id_ = 0;

  FairQueue turns_;

  std::map<Source, size_t> charges_;  // None is zero.
  size_t total_charge_ = 0;

  LogThrottle full_log_;
  LogThrottle memory_log_;
  LogThrottle proxy_log_;
  async::Time last_refusal_ = async::Time::min();
  async::Time last_cut_for_memory_ = async::Time::min();
  async::Time last_proxy_fault_ = async::Time::min();
  std::string proxy_fault_;
};

// Callers on the network must leave descriptors for applications, peers and the daemon's files.
size_t SpareDescriptors();

}  // namespace pqkx::server
