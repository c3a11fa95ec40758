// Keccak-f[1600] (FIPS 202, section 3) on one state, or on several side by side.
#pragma once

#include "simd/lanes.h"

namespace pqkx::PQKX_BACKEND {

inline constexpr size_t kStateWords = 25;
inline constexpr size_t kWordBytes = 8;
inline constexpr size_t kWays = 4;

using State = Lanes<uint64_t, kStateWords>;

// Word w of state j is at 4w + j.
using FourStates = Lanes<uint64_t, kWays * kStateWords>;

void Permute(State& state);

// Permutes state j if bit j of `wanted` is set. What the others hold afterwards is unspecified.
void Permute(FourStates& states, unsigned wanted = 0b1111);

// The permutation spills words of the state to the stack, and a state can be run backwards.
// A function that is done with a secret state wipes this much: the other copy of the states, the
// spills, and the frames between.
inline constexpr size_t kPermutationStack = sizeof(FourStates) + 768;

}  // namespace pqkx::PQKX_BACKEND
