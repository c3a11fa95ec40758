// The post-quantum keys of the age file format, which are X-Wing's keys in Bech32 (BIP 173).
#pragma once

#include "pqkx/kem.h"

namespace pqkx::cli {

// Whether the file is a list of age's recipients or identities, of any kind.
bool HoldsAgeKeys(ByteView file);

// Each gives the raw bytes of the file's only such key, which may have comments around it.
Result<SecretBytes> DecodeAgeRecipient(ByteView file, const Kem& x_wing);
Result<SecretBytes> DecodeAgeIdentity(ByteView file, const Kem& x_wing);

}  // namespace pqkx::cli
