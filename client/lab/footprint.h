// The memory and randomness that a piece of code uses, OpenSSL's part included.
//
// A program that calls this gets its own operator new and OpenSSL allocator. They call malloc, and
// outside a measurement cost one test of a thread-local pointer.
#pragma once

#include <cstdint>
#include <functional>

namespace pqkx::lab {

struct Footprint {
  int64_t stack_bytes = 0;   // The deepest that it wrote.
  int64_t heap_bytes = 0;    // The most that it held at once, as malloc rounds it.
  int64_t random_bytes = 0;  // Drawn from OpenSSL, and so from SystemRandom.
};

// Runs `work` twice and measures the second time, which leaves out what is set up only once.
// No other thread may draw random bytes meanwhile.
Footprint MeasureFootprint(const std::function<void()>& work);

}  // namespace pqkx::lab
