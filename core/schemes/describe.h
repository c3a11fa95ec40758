// Turns a scheme's class into its entry for the catalog. The class has:
//
//   static constexpr KemSizes kSizes;
//   struct PublicKey;   struct SecretKey;        parsed keys, with no pointers
//   static void Generate(In seed, SecretKey&, Out public_key);
//   static Refusal Parse(In bytes, PublicKey&);  and the same for a SecretKey
//   static void Serialize(const SecretKey&, Out bytes);
//   static void Encapsulate(const PublicKey&, In coins, Out ciphertext, Out secret);
//   static Refusal Decapsulate(const SecretKey&, In ciphertext, Out secret);
#pragma once

#include <new>

#include "kem/scheme.h"
#include "simd/lanes.h"

namespace pqkx::PQKX_BACKEND {

// Completes the sentence "the public key is not valid: ...".
using Refusal = Scheme::Refusal;
inline constexpr Refusal kAccepted = nullptr;
inline constexpr Refusal kOutOfRange = "a coefficient is out of range";

template <typename S>
struct Described {
  using PublicKey = typename S::PublicKey;
  using SecretKey = typename S::SecretKey;
  static constexpr KemSizes kSizes = S::kSizes;
  static_assert(alignof(SecretKey) <= Scheme::kKeyAlignment);

  template <size_t kSize, typename Byte>
  static std::span<Byte, kSize> Sized(Byte* bytes) {
    return std::span<Byte, kSize>(bytes, kSize);
  }

  static void Generate(const uint8_t* seed, void* key, uint8_t* public_key) {
    S::Generate(Sized<kSizes.seed>(seed), *new (key) SecretKey,
                Sized<kSizes.public_key>(public_key));
  }
  static Refusal ParsePublic(const uint8_t* bytes, void* key) {
    return S::Parse(Sized<kSizes.public_key>(bytes), *new (key) PublicKey);
  }
  static Refusal ParseSecret(const uint8_t* bytes, void* key) {
    return S::Parse(Sized<kSizes.secret_key>(bytes), *new (key) SecretKey);
  }
  static void Serialize(const void* key, uint8_t* bytes) {
    S::Serialize(*static_cast<const SecretKey*>(key), Sized<kSizes.secret_key>(bytes));
  }
  static void Encapsulate(const void* key, const uint8_t* coins, uint8_t* ciphertext,
                          uint8_t* secret) {
    S::Encapsulate(*static_cast<const PublicKey*>(key), Sized<kSizes.coins>(coins),
                   Sized<kSizes.ciphertext>(ciphertext), Sized<kSizes.shared_secret>(secret));
  }
  static Refusal Decapsulate(const void* key, const uint8_t* ciphertext, uint8_t* secret) {
    return S::Decapsulate(*static_cast<const SecretKey*>(key), Sized<kSizes.ciphertext>(ciphertext),
                          Sized<kSizes.shared_secret>(secret));
  }
};

template <typename S>
consteval Scheme Describe(SchemeFacts facts) {
  using D = Described<S>;
  return {facts,
          S::kSizes,
          sizeof(typename S::PublicKey),
          sizeof(typename S::SecretKey),
          &D::Generate,
          &D::ParsePublic,
          &D::ParseSecret,
          &D::Serialize,
          &D::Encapsulate,
          &D::Decapsulate};
}

}  // namespace pqkx::PQKX_BACKEND
