// The schemes of the two comparative studies (docs/historic-schemes.md).
#pragma once

#include "kem/scheme.h"

namespace pqkx::PQKX_BASE_BACKEND::historic {

extern const Family kBcns15Family;
extern const Family kSinghFamily;
extern const Family kNewHopeUsenixFamily;
extern const Family kLindnerPeikertFamily;
extern const Family kNtru1998Family;
extern const Family kNtruEesFamily;

}  // namespace pqkx::PQKX_BASE_BACKEND::historic

// These are compiled once, and every back end lists them.
namespace pqkx::portable::historic {

extern const Family kULpFamily;
extern const Family kMcElieceFamily;
extern const Family kSikeFamily;
extern const Family kSidhFamily;

}  // namespace pqkx::portable::historic
