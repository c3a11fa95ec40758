#include "common/process/protect_secrets.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <cstdlib>
#include <memory_resource>
#include <mutex>
#include <new>
#include <utility>

#include "pqkx/secret.h"

namespace pqkx::process {
namespace {

constexpr size_t kLockedStack = 128 << 10;  // More than a handshake of a standard scheme uses.
constexpr size_t kLargestPage = 64 << 10;

// Under a limit, MCL_FUTURE would make allocations fail once the limit is reached. So this asks
// with a limit of zero, which only a process that is exempt from it passes.
bool LockWholeProcess() {
  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  limit.rlim_cur = limit.rlim_max == RLIM_INFINITY ? RLIM_INFINITY : 0;
  setrlimit(RLIMIT_MEMLOCK, &limit);
  const bool locked = mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT) == 0;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_MEMLOCK, &limit);
  return locked;
}

// From the thread's first frame to kLockedStack below the caller. The lowest page stays unlocked,
// since a locked stack that grew past the limit would end the program.
[[gnu::noinline]] void LockThisStack() {
  pthread_attr_t thread;
  if (pthread_getattr_np(pthread_self(), &thread) != 0) return;
  void* bottom = nullptr;
  size_t size = 0;
  pthread_attr_getstack(&thread, &bottom, &size);
  pthread_attr_destroy(&thread);

  char below[kLargestPage + kLockedStack];
  Wipe(below, 1);  // Makes the main thread's stack reach this far.
  char* const start = below + kLargestPage;
  mlock2(start, static_cast<char*>(bottom) + size - start, MLOCK_ONFAULT);
}

// Past the limit the pages are still given out, and `pqkx check` reports that.
class LockedPages final : public std::pmr::memory_resource {
  void* do_allocate(size_t size, size_t /*alignment*/) override {
    void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) throw std::bad_alloc();
    mlock2(pages, size, MLOCK_ONFAULT);
    return pages;
  }
  void do_deallocate(void* pages, size_t size, size_t /*alignment*/) override {
    munmap(pages, size);
  }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
};

struct LockedHeap {
  std::mutex mutex;
  LockedPages pages;
  // The parsed keys of the standard schemes fit in a block, so they cost no system call.
  std::pmr::unsynchronized_pool_resource pool{
      {.max_blocks_per_chunk = 128, .largest_required_pool_block = 32 << 10}, &pages};
};

LockedHeap& TheLockedHeap() {
  static auto* const heap = new LockedHeap;  // Never destroyed: a static may hold a secret.
  return *heap;
}

void* AllocateLocked(size_t size) {
  thread_local bool stack_is_locked = false;
  if (!std::exchange(stack_is_locked, true)) LockThisStack();
  const std::scoped_lock lock(TheLockedHeap().mutex);
  return TheLockedHeap().pool.allocate(size);
}

void FreeLocked(void* memory, size_t size) {
  const std::scoped_lock lock(TheLockedHeap().mutex);
  TheLockedHeap().pool.deallocate(memory, size);
}

}  // namespace

void ForbidDumpsAndTraces() {
  const rlimit none{};
  setrlimit(RLIMIT_CORE, &none);
  prctl(PR_SET_DUMPABLE, 0);  // The limit alone does not stop a dump that is piped to a program.
  unsetenv("GRPC_TRACE");
  unsetenv("SSLKEYLOGFILE");
}

void KeepSecretsOutOfSwap() {
  if (!LockWholeProcess()) SetSecretHeap({AllocateLocked, FreeLocked});
}

}  // namespace pqkx::process
