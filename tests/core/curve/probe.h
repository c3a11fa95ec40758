// Lets a test choose a back end's limbs, which no input of X25519 can do.
#pragma once

#include <cstddef>
#include <cstdint>

namespace pqkx::test {

struct CurveProbe {
  static constexpr size_t kMostLimbs = 10;
  using Limbs = uint64_t[4][kMostLimbs];
  using Encoded = uint8_t[4][32];

  const char* backend;
  size_t limbs;
  size_t (*first_bit)(size_t limb);
  uint64_t (*limit)(size_t limb);
  // Encodes the four numbers: as they are if `x1` is null, or else after one step of the ladder.
  void (*run)(const Limbs& numbers, const uint8_t* x1, Encoded& out);
};

}  // namespace pqkx::test
