#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "common/net/socket.h"
#include "server/node/fair_slots.h"
#include "server/node/inbound_connection.h"
#include "server/system/caller_address.h"

namespace pqkx::server {

// What a trusted proxy said at the start of a connection.
struct Proxied {
  CallerAddress caller;
  size_t header_bytes = 0;
};

// The connections to the TCP port. gRPC closes them without telling anyone, so the closed ones are
// found when the table is full, or when their descriptors are used again. Thread-safe.
class ConnectionTable {
 public:
  // False if there is no room for `fd`. May reset another source's connection to make room.
  // `remote` is the socket's other end, which is all that gRPC knows.
  bool Admit(int fd, const CallerAddress& remote, size_t capacity, async::Time now,
             const std::optional<Proxied>& proxied = std::nullopt);

  // Never null: a connection that has just been reset gets a blank record.
  std::shared_ptr<InboundConnection> Find(const CallerAddress& remote);

  // Resets the connections older than `age`, but those that a peer holds open for rotation. Returns
  // when to call it again, or kNever if the table is empty.
  async::Time ResetAged(async::Duration age, async::Time now);

  // Resets the fewest sources that have half of all the bytes of unfinished messages, and names
  // them. Peers are spared while any stranger has some, and so is whoever has no more than honest
  // callers do.
  std::vector<Source> ResetHeaviestSources(async::Time now);

  // When the capacity last cost a caller its connection.
  async::Time last_refusal() const { return last_refusal_; }
  async::Time last_cut_for_memory() const { return last_cut_for_memory_; }

 private:
  struct Record {
    net::BorrowedSocket socket;
    CallerAddress remote;
    FairSlots<int>::Ticket ticket;
    std::shared_ptr<InboundConnection> connection;
  };

  std::vector<Source> ResetHeaviest(bool peers, async::Time now);
  void Forget(int fd);
  void ForgetClosed(async::Time now);
  void Reset(int fd);

  std::mutex mutex_;
  FairSlots<int> slots_;
  std::map<int, Record> records_;
  std::map<CallerAddress, int> by_remote_;
  uint64_t last_id_ = 0;
  async::Time next_sweep_;
  std::atomic<async::Time> last_refusal_ = async::Time::min();
  std::atomic<async::Time> last_cut_for_memory_ = async::Time::min();
};

}  // namespace pqkx::server
