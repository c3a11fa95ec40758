// A KEM's keys as files: raw bytes, ML-KEM's and X-Wing's forms in PEM or DER, and age's.
#pragma once

#include <memory>

#include "pqkx/kem.h"

namespace pqkx::cli {

enum class KeyFileFormat { kRaw, kPem, kDer };

// What a PKCS#8 file holds of an ML-KEM key.
enum class SecretForm { kSeed, kExpanded, kBoth };

bool IsMlKem(const Kem& kem);

// `format` is kRaw unless the scheme IsMlKem.
Result<Bytes> EncodePublicKey(const Kem& kem, ByteView key, KeyFileFormat format);
Result<SecretBytes> EncodeSecretKey(const Kem& kem, ByteView seed, const SecretKey& key,
                                    KeyFileFormat format, SecretForm form);

template <typename Key>
struct DecodedKey {
  const Kem* kem;
  std::unique_ptr<Key> key;
};

// Any format. Raw bytes are taken to be of `raw_kem`, and every other form names its own scheme.
Result<DecodedKey<PublicKey>> DecodePublicKey(ByteView file, const Kem& raw_kem);
Result<DecodedKey<SecretKey>> DecodeSecretKey(ByteView file, const Kem& raw_kem);

// Fails if a file that should hold `size` raw bytes holds hex or base64 instead.
Status RefuseText(ByteView file, size_t size);

}  // namespace pqkx::cli
