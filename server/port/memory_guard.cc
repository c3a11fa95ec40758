#include "server/port/memory_guard.h"

#include <malloc.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <utility>

#include "server/system/process.h"

namespace pqkx::server {
namespace {

// A caller on loopback adds about 5 MiB in this much of the daemon's processor time.
constexpr std::chrono::nanoseconds kWorkBetweenChecks = std::chrono::milliseconds(25);

// While gRPC frees what the reset connections held, only further growth is blamed on others.
constexpr auto kTimeToFree = std::chrono::seconds(1);
constexpr size_t kFurtherGrowthMib = 8;

// A look walks the heap and asks about every socket, so it is repeated only after this growth.
constexpr size_t kGrowthBetweenLooksMib = 2;

}  // namespace

MemoryGuard::MemoryGuard(net::Reactor& reactor, const std::atomic<size_t>& limit_mib,
                         ConnectionTable& connections, Monitor& monitor)
    : reactor_(reactor),
      limit_mib_(limit_mib),
      connections_(connections),
      monitor_(monitor),
      follow_up_(reactor) {
  reactor.OnSignal(SIGVTALRM, [this] { Check(); });
  sigevent event{.sigev_signo = SIGVTALRM, .sigev_notify = SIGEV_THREAD_ID};
  event._sigev_un._tid = gettid();  // So that no other thread's system call is interrupted.
  if (timer_create(CLOCK_PROCESS_CPUTIME_ID, &event, &work_timer_.emplace()) != 0) {
    work_timer_.reset();
    monitor.Log(Monitor::Level::kWarning, "cannot enforce limits.memory_mib: ", strerror(errno));
    return;
  }
  const timespec period{.tv_nsec = kWorkBetweenChecks.count()};
  const itimerspec every{period, period};
  timer_settime(*work_timer_, 0, &every, nullptr);
}

MemoryGuard::~MemoryGuard() {
  if (work_timer_) timer_delete(*work_timer_);
}

void MemoryGuard::Check() {
  // Both must be over: freed memory may stay resident, and reserved memory may never be.
  const size_t limit = limit_mib_;
  const size_t resident = ResidentMib();
  next_look_at_mib_ = std::min(next_look_at_mib_, resident + kGrowthBetweenLooksMib);
  if (resident <= limit || resident < next_look_at_mib_) return;
  next_look_at_mib_ = resident + kGrowthBetweenLooksMib;

  const size_t allocated = AllocatedMib();
  if (allocated <= limit) {
    if (std::exchange(mib_at_reset_, 0) != 0) malloc_trim(0);
    return;
  }
  if (follow_up_.is_set() && allocated < mib_at_reset_ + kFurtherGrowthMib) return;

  for (const Source& source : connections_.ResetHeaviestSources(reactor_.Now())) {
    mib_at_reset_ = allocated;
    follow_up_.Set(reactor_.Now() + kTimeToFree, [this] {
      next_look_at_mib_ = 0;
      Check();
    });
    monitor_.CountRefusal(Reason::kResourceExhausted);
    if (!log_.Allow(reactor_.Now())) continue;
    monitor_.Log(Monitor::Level::kWarning, source, ": closed its connections: ", allocated,
                 " MiB are in use, and limits.memory_mib is ", limit);
  }
}

}  // namespace pqkx::server
