// RAND_METHOD is deprecated, but its successor can only be chosen before the first draw.
#define OPENSSL_SUPPRESS_DEPRECATED

#include "lab/footprint.h"

#include <malloc.h>
#include <openssl/crypto.h>
#include <openssl/rand.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <new>
#include <span>
#include <stdexcept>
#include <system_error>

namespace pqkx::lab {
namespace {

struct Meter {
  const std::function<void()>& work;
  std::exception_ptr failure;
  int64_t heap_now = 0;
  Footprint footprint;
};

constinit thread_local Meter* meter = nullptr;

void* Counted(void* block) {
  if (meter != nullptr) {
    meter->heap_now += malloc_usable_size(block);
    meter->footprint.heap_bytes = std::max(meter->footprint.heap_bytes, meter->heap_now);
  }
  return block;
}

void* Uncounted(void* block) {
  if (meter != nullptr) meter->heap_now -= malloc_usable_size(block);
  return block;
}

void* Allocate(size_t size) { return Counted(std::malloc(size)); }

void* Allocate(size_t size, std::align_val_t alignment) {
  return Counted(memalign(static_cast<size_t>(alignment), size));
}

void* OrThrow(void* block) {
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

// Not inlined, or GCC takes the free for a mismatch with operator new.
[[gnu::noinline]] void Release(void* block) { std::free(Uncounted(block)); }

// OpenSSL accepts an allocator only before its first allocation, so this runs before main.
const bool kCountsOpenSsl =
    CRYPTO_set_mem_functions(
        [](size_t size, const char*, int) { return size == 0 ? nullptr : Allocate(size); },
        [](void* block, size_t size, const char*, int) {
          return Counted(std::realloc(Uncounted(block), size));
        },
        [](void* block, const char*, int) { Release(block); }) == 1;

// While it lives, every draw is counted on its way to OpenSSL's own generator.
class RandomCounter {
 public:
  RandomCounter() {
    method_.bytes = [](unsigned char* out, int size) {
      if (meter != nullptr) meter->footprint.random_bytes += size;
      return RAND_OpenSSL()->bytes(out, size);
    };
    RAND_set_rand_method(&method_);
  }
  RandomCounter(const RandomCounter&) = delete;
  ~RandomCounter() { RAND_set_rand_method(RAND_OpenSSL()); }

 private:
  RAND_METHOD method_ = *RAND_OpenSSL();
};

// Filled with a pattern, so that what was used shows afterwards.
class PaintedStack {
 public:
  PaintedStack() {
    void* memory = mmap(nullptr, kGuard + kSize, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
    bytes_ = {static_cast<uint8_t*>(memory) + kGuard, kSize};
    mprotect(bytes_.data(), kSize, PROT_READ | PROT_WRITE);
    std::memset(bytes_.data(), kPaint, kSize);
  }
  PaintedStack(const PaintedStack&) = delete;
  ~PaintedStack() { munmap(bytes_.data() - kGuard, kGuard + kSize); }

  // Returns the depth that `function` reached. It stays on this thread, whose OpenSSL state is
  // warm.
  int64_t Run(void (*function)()) {
    ucontext_t caller;
    ucontext_t callee;
    getcontext(&callee);
    callee.uc_stack = {.ss_sp = bytes_.data(), .ss_size = kSize};
    callee.uc_link = &caller;
    makecontext(&callee, function, 0);
    swapcontext(&caller, &callee);
    const uint8_t* deepest = bytes_.data();
    while (*deepest == kPaint) ++deepest;  // The call's own frame ends this.
    return bytes_.data() + kSize - deepest;
  }

 private:
  static constexpr size_t kSize = 8 << 20;  // What Linux gives a thread.
  static constexpr size_t kGuard = 1 << 20;
  static constexpr uint8_t kPaint = 0xa5;

  std::span<uint8_t> bytes_;
};

}  // namespace

Footprint MeasureFootprint(const std::function<void()>& work) {
  if (!kCountsOpenSsl)
    throw std::logic_error("OpenSSL was in use before its heap could be counted");
  const RandomCounter counter;
  work();

  PaintedStack stack;
  Meter measured{work};
  meter = &measured;
  const int64_t depth = stack.Run([] {
    try {
      meter->work();
    } catch (...) {
      meter->failure = std::current_exception();  // It cannot unwind past this stack.
    }
  });
  meter = nullptr;
  if (measured.failure) std::rethrow_exception(measured.failure);
  measured.footprint.stack_bytes = depth;
  return measured.footprint;
}

}  // namespace pqkx::lab

// The array forms call these.
using pqkx::lab::Allocate;
using pqkx::lab::OrThrow;
using pqkx::lab::Release;
using std::align_val_t;

void* operator new(size_t size) { return OrThrow(Allocate(size)); }
void* operator new(size_t size, align_val_t align) { return OrThrow(Allocate(size, align)); }
void* operator new(size_t size, const std::nothrow_t&) noexcept { return Allocate(size); }
void* operator new(size_t size, align_val_t align, const std::nothrow_t&) noexcept {
  return Allocate(size, align);
}
void operator delete(void* block) noexcept { Release(block); }
void operator delete(void* block, size_t) noexcept { Release(block); }
void operator delete(void* block, align_val_t) noexcept { Release(block); }
void operator delete(void* block, size_t, align_val_t) noexcept { Release(block); }
