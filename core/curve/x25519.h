#pragma once

#include "curve/job.h"

namespace pqkx::PQKX_BACKEND {

#if PQKX_VECTOR_BYTES
bool X25519(const X25519Job* jobs, size_t count);
inline constexpr X25519Function kX25519 = X25519;
#else
inline constexpr X25519Function kX25519 = nullptr;
#endif

}  // namespace pqkx::PQKX_BACKEND
