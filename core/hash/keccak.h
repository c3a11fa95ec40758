// Keccak-f[1600] (FIPS 202, section 3) on one state, or on several side by side.
#pragma once

#include <algorithm>

#include "simd/lanes.h"

namespace pqkx::PQKX_BACKEND {

inline constexpr size_t kStateWords = 25;
inline constexpr size_t kWordBytes = 8;

// How many states lie side by side. It differs between back ends, so no output may depend on it.
inline constexpr size_t kWays = std::max<size_t>(4, kKeccakLanes);

using State = Lanes<uint64_t, kStateWords>;

// Word w of state j is at w * kWays + j.
using States = Lanes<uint64_t, kWays * kStateWords>;

void Permute(State& state);

// Permutes state j if bit j of `wanted` is set. What the others hold afterwards is unspecified.
void Permute(States& states, unsigned wanted = (1 << kWays) - 1);

// The permutation spills words of the state to the stack, and a state can be run backwards.
// A function that is done with a secret state wipes this much: the other copy of the states, the
// spills, and the frames between.
inline constexpr size_t kPermutationStack = sizeof(States) + 768;

}  // namespace pqkx::PQKX_BACKEND
