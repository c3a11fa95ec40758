// The X25519 function (RFC 7748), from OpenSSL.
#pragma once

#include "curve/job.h"

namespace pqkx::openssl {

bool X25519(const X25519Job* jobs, size_t count);

}  // namespace pqkx::openssl
