// A KEM's keys as files: raw bytes, or for ML-KEM the standard forms, in PEM or DER.
#pragma once

#include <memory>

#include "pqkx/kem.h"

namespace pqkx::cli {

enum class KeyFileFormat { kRaw, kPem, kDer };

// What a PKCS#8 file holds of an ML-KEM key.
enum class SecretForm { kSeed, kExpanded, kBoth };

bool HasStandardForms(const Kem& kem);

// `format` is kRaw unless the scheme HasStandardForms.
Result<Bytes> EncodePublicKey(const Kem& kem, ByteView key, KeyFileFormat format);
Result<SecretBytes> EncodeSecretKey(const Kem& kem, ByteView seed, const SecretKey& key,
                                    KeyFileFormat format, SecretForm form);

template <typename Key>
struct DecodedKey {
  const Kem* kem;
  std::unique_ptr<Key> key;
};

// Any format. A standard form names its own scheme; raw bytes are taken to be of `raw_kem`.
Result<DecodedKey<PublicKey>> DecodePublicKey(ByteView file, const Kem& raw_kem);
Result<DecodedKey<SecretKey>> DecodeSecretKey(ByteView file, const Kem& raw_kem);

// Fails if a file that should hold `size` raw bytes holds hex or base64 instead.
Status RefuseText(ByteView file, size_t size);

}  // namespace pqkx::cli
