// PEM, through OpenSSL, in buffers that are wiped.
#pragma once

#include <string>
#include <vector>

#include "pqkx/secret.h"

namespace pqkx::config {

struct PemBlock {
  std::string label;
  SecretBytes body;
};

// Up to the first damaged one. Text around them is ignored.
std::vector<PemBlock> ReadPemBlocks(ByteView text);

Result<SecretBytes> PemText(const char* label, ByteView body);

}  // namespace pqkx::config
