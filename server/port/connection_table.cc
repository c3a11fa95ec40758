#include "server/port/connection_table.h"

#include <algorithm>
#include <functional>

namespace pqkx::server {
namespace {

// A sweep costs a system call per connection, so a flood at a high cap must not cause one each.
constexpr size_t kAlwaysSweepUpTo = 256;
constexpr auto kSweepInterval = std::chrono::milliseconds(200);
constexpr auto kAgeCheckInterval = std::chrono::seconds(1);

// More than one Offer of the default scheme, and more than a peer's 16 Offers of a large one. A
// peer's are counted by connection, since many may share an address. Strangers' are counted by
// address, since an unfinished call is a few bytes on the wire and 17 KiB in memory.
constexpr uint64_t kSuspectBytesOfAStranger = 8 << 10;
constexpr uint64_t kSuspectBytesOfAPeer = 512 << 10;
constexpr uint64_t kPingBytesASecond = 6;  // At the shortest keepalive. No session sees them.

}  // namespace

bool ConnectionTable::Admit(int fd, const CallerAddress& remote, size_t capacity, async::Time now,
                            const std::optional<Proxied>& proxied) {
  const Source& source = (proxied ? proxied->caller : remote).source;
  const std::lock_guard lock(mutex_);
  Forget(fd);  // The number is in use again, so its last connection has closed.
  if (slots_.size() >= capacity) ForgetClosed(now);

  const auto admission = slots_.Admit(source, fd, capacity);
  if (admission.outcome != Admitted::kYes) last_refusal_ = now;
  if (admission.outcome == Admitted::kNo) return false;
  if (admission.outcome == Admitted::kByDisplacing) Reset(admission.displaced);

  const net::BorrowedSocket socket(fd);
  const auto connection = std::make_shared<InboundConnection>();
  connection->id = ++last_id_;
  connection->source = source;
  connection->is_proxied = proxied.has_value();
  connection->bytes_consumed = proxied ? proxied->header_bytes : 0;
  connection->opened = now;
  connection->measure = [socket] { return socket.Measure(); };
  records_.emplace(fd, Record{socket, remote, admission.ticket, connection});
  by_remote_[remote] = fd;
  return true;
}

std::shared_ptr<InboundConnection> ConnectionTable::Find(const CallerAddress& remote) {
  const std::lock_guard lock(mutex_);
  if (const auto found = by_remote_.find(remote); found != by_remote_.end()) {
    return records_.at(found->second).connection;
  }
  auto blank = std::make_shared<InboundConnection>();
  blank->id = ++last_id_;
  blank->source = remote.source;
  return blank;
}

async::Time ConnectionTable::ResetAged(async::Duration age, async::Time now) {
  const std::lock_guard lock(mutex_);
  async::Time soonest = async::kNever;
  for (auto next = records_.begin(); next != records_.end();) {
    const auto& [fd, record] = *next++;
    const async::Time end = record.connection->opened + age;
    if (now >= end && record.connection->rotations == 0) {
      Reset(fd);
    } else {
      soonest = std::min(soonest, now < end ? end : now + age);
    }
  }
  return std::max<async::Time>(soonest, now + kAgeCheckInterval);
}

std::vector<Source> ConnectionTable::ResetHeaviestSources(async::Time now) {
  const std::lock_guard lock(mutex_);
  std::vector<Source> strangers = ResetHeaviest(/*peers=*/false, now);
  return strangers.empty() ? ResetHeaviest(/*peers=*/true, now) : strangers;
}

std::vector<Source> ConnectionTable::ResetHeaviest(bool peers, async::Time now) {
  std::map<Source, uint64_t> held;
  std::multimap<Source, int> descriptors;
  for (const auto& [fd, record] : records_) {
    InboundConnection& connection = *record.connection;
    if (connection.is_peer != peers) continue;
    const uint64_t received = record.socket.Measure().bytes_received;
    // The framing is counted generously, which must not build up into credit.
    if (connection.bytes_consumed > received) connection.bytes_consumed = received;
    const uint64_t bytes = received - std::min<uint64_t>(connection.bytes_consumed, received);
    const uint64_t age = (now - connection.opened) / std::chrono::seconds(1);
    if (peers && bytes < kSuspectBytesOfAPeer + kPingBytesASecond * age) continue;
    held[connection.source] += bytes;
    descriptors.emplace(connection.source, fd);
  }
  std::multimap<uint64_t, Source, std::greater<>> heaviest_first;
  uint64_t total = 0;
  for (const auto& [source, bytes] : held) {
    if (bytes < kSuspectBytesOfAStranger) continue;
    heaviest_first.emplace(bytes, source);
    total += bytes;
  }

  std::vector<Source> reset;
  uint64_t covered = 0;
  for (const auto& [bytes, source] : heaviest_first) {
    if (2 * covered >= total) break;
    covered += bytes;
    const auto [first, last] = descriptors.equal_range(source);
    std::for_each(first, last, [this](const auto& entry) { Reset(entry.second); });
    reset.push_back(source);
    last_cut_for_memory_ = now;
  }
  return reset;
}

void ConnectionTable::Forget(int fd) {
  const auto entry = records_.extract(fd);
  if (!entry) return;
  const Record& record = entry.mapped();
  slots_.Release(record.connection->source, record.ticket);
  const auto named = by_remote_.find(record.remote);
  if (named != by_remote_.end() && named->second == fd) by_remote_.erase(named);
}

void ConnectionTable::ForgetClosed(async::Time now) {
  if (records_.size() > kAlwaysSweepUpTo && now < next_sweep_) return;
  next_sweep_ = now + kSweepInterval;
  for (auto next = records_.begin(); next != records_.end();) {
    const auto& [fd, record] = *next++;
    if (!record.socket.is_open()) Forget(fd);
  }
}

void ConnectionTable::Reset(int fd) {
  records_.at(fd).socket.Reset();
  Forget(fd);
}

}  // namespace pqkx::server
