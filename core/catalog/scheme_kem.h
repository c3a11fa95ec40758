// A back end's scheme as a Kem: this side owns the memory, the randomness and the errors.
#pragma once

#include "kem/scheme.h"

namespace pqkx {

std::unique_ptr<Kem> MakeKem(const Family& family, const Scheme& scheme);

}  // namespace pqkx
