#include "server/limits/connection_table.h"

#include <algorithm>
#include <functional>

#include "server/system/socket.h"

namespace pqkx::server {
namespace {

// A sweep costs a system call per connection, so a flood at a high cap must not cause one each.
constexpr size_t kAlwaysSweepUpTo = 256;
constexpr auto kSweepInterval = std::chrono::milliseconds(200);

}  // namespace

bool ConnectionTable::Admit(int fd, const Source& source, size_t capacity) {
  Forget(fd);  // The number is in use again, so its last connection has closed.
  if (seats_.size() >= capacity) ForgetClosed();

  const auto admission = seats_.Admit(source, fd, capacity);
  if (!admission) return false;
  if (admission->unseated) Reset(*admission->unseated);
  records_[fd] = {.inode = SocketInode(fd), .source = source, .ticket = admission->ticket};
  return true;
}

std::vector<Source> ConnectionTable::ResetHeaviestSources() {
  std::map<Source, uint64_t> received;
  std::multimap<Source, int> descriptors;
  uint64_t total = 0;
  for (const auto& [fd, record] : records_) {
    if (SocketInode(fd) != record.inode) continue;
    const uint64_t bytes = BytesReceived(fd);
    received[record.source] += bytes;
    descriptors.emplace(record.source, fd);
    total += bytes;
  }
  std::multimap<uint64_t, Source, std::greater<>> heaviest_first;
  for (const auto& [source, bytes] : received) heaviest_first.emplace(bytes, source);

  std::vector<Source> reset;
  uint64_t covered = 0;
  for (const auto& [bytes, source] : heaviest_first) {
    if (2 * covered >= total) break;
    covered += bytes;
    const auto [first, last] = descriptors.equal_range(source);
    std::for_each(first, last, [this](const auto& entry) { Reset(entry.second); });
    reset.push_back(source);
  }
  return reset;
}

void ConnectionTable::Forget(int fd) {
  if (const auto record = records_.extract(fd)) {
    seats_.Release(record.mapped().source, record.mapped().ticket);
  }
}

void ConnectionTable::ForgetClosed() {
  const Time now = Clock::now();
  if (records_.size() > kAlwaysSweepUpTo && now < next_sweep_) return;
  next_sweep_ = now + kSweepInterval;
  for (auto next = records_.begin(); next != records_.end();) {
    const auto& [fd, record] = *next++;
    if (SocketInode(fd) != record.inode) Forget(fd);
  }
}

void ConnectionTable::Reset(int fd) {
  ResetConnection(fd, records_.at(fd).inode);
  Forget(fd);
}

}  // namespace pqkx::server
