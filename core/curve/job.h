// One use of the X25519 function (RFC 7748), as plain data for a back end.
#pragma once

#include <cstddef>
#include <cstdint>

namespace pqkx {

inline constexpr size_t kX25519Bytes = 32;

struct X25519Job {
  const uint8_t* scalar;
  const uint8_t* point;  // Null for the base point.
  uint8_t* result;       // All zero for a point of small order.
};

// Jobs that are given together share vectors and an inversion. False if the library failed.
using X25519Function = bool (*)(const X25519Job* jobs, size_t count);

}  // namespace pqkx
