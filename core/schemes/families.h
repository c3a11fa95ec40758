// Each family's file defines its entry, and families.cc lists it.
#pragma once

#include "kem/scheme.h"

namespace pqkx::PQKX_BACKEND {

extern const Family kMlKemFamily;

extern const Backend kBackend;

}  // namespace pqkx::PQKX_BACKEND

// The AVX-512 back end takes these from the AVX2 one. Each of the others is its own base.
namespace pqkx::PQKX_BASE_BACKEND {

extern const Family kRlweFmmaFamily;
extern const Family kNtruRobustFamily;
extern const Family kMlwrFamily;
extern const Family kMlwrEncryptionFamily;
extern const Family kKyberFamily;
extern const Family kNewHopeFamily;
extern const Family kSaberFamily;
extern const Family kNtruFamily;
extern const Family kFrodoFamily;

extern const std::span<const arith::Kernel> kArithKernels;

}  // namespace pqkx::PQKX_BASE_BACKEND
