// Helpers for tests of schemes.
#pragma once

#include <gmock/gmock.h>

#include "pqkx/catalog.h"
#include "support/vectors.h"

namespace pqkx::test {

// For a suite that runs once on each back end; see PQKX_ON_EVERY_BACKEND.
class BackendTest : public testing::TestWithParam<const Catalog*> {
 protected:
  static const Kem& Scheme(std::string_view name) { return *GetParam()->Find(name).value(); }
};

inline std::string Hex(const SecretBytes& secret) { return ToHex(secret.Expose()); }

// These use up exactly the bytes given.
inline KeyPair GenerateFrom(const Kem& kem, ByteView seed) {
  ReplayRandom random(seed);
  KeyPair pair = kem.Generate(random).value();
  EXPECT_EQ(random.remaining(), 0U);
  return pair;
}

inline Encapsulation EncapsulateFrom(const Kem& kem, ByteView public_key, ByteView coins) {
  ReplayRandom random(coins);
  Encapsulation sent = kem.Encapsulate(public_key, random).value();
  EXPECT_EQ(random.remaining(), 0U);
  return sent;
}

inline Result<SecretBytes> DecapsulateWith(const Kem& kem, ByteView secret_key,
                                           ByteView ciphertext) {
  return PQKX_TRY(kem.ParseSecretKey(secret_key))->Decapsulate(ciphertext);
}

// The message of a refusal as invalid input, or else a word that no such message holds.
template <typename T>
std::string Refusal(const Result<T>& result) {
  if (result) return "ACCEPTED";
  return result.error().reason() == Reason::kInvalidArgument ? result.error().message() : "OTHER";
}

struct KnownAnswer {
  Bytes seed, coins, public_key, secret_key, ciphertext, secret;
};

// Checks every output, and decapsulates with both the fresh key and its encoding.
inline void ExpectKnownAnswer(const Kem& kem, const KnownAnswer& known) {
  const KeyPair pair = GenerateFrom(kem, known.seed);
  EXPECT_EQ(ToHex(pair.public_key), ToHex(known.public_key));
  EXPECT_EQ(Hex(pair.secret_key->Serialize()), ToHex(known.secret_key));
  const Encapsulation sent = EncapsulateFrom(kem, known.public_key, known.coins);
  EXPECT_EQ(ToHex(sent.ciphertext), ToHex(known.ciphertext));
  EXPECT_EQ(Hex(sent.secret), ToHex(known.secret));
  EXPECT_EQ(Hex(pair.secret_key->Decapsulate(known.ciphertext).value()), ToHex(known.secret));
  EXPECT_EQ(Hex(DecapsulateWith(kem, known.secret_key, known.ciphertext).value()),
            ToHex(known.secret));
}

// For the schemes that the AVX-512 back end takes from the AVX2 one.
inline std::vector<const Catalog*> BaseCatalogs() {
  auto catalogs = Catalog::OnEveryBackend();
  std::erase_if(catalogs, [](const Catalog* catalog) { return catalog->backend() == "avx512"; });
  return catalogs;
}

}  // namespace pqkx::test

// NOLINTBEGIN(bugprone-macro-parentheses): the argument names a class.
#define PQKX_ON_BACKENDS(Suite, catalogs)                          \
  class Suite : public ::pqkx::test::BackendTest {};               \
  INSTANTIATE_TEST_SUITE_P(On, Suite, testing::ValuesIn(catalogs), \
                           [](const auto& test) { return std::string(test.param->backend()); })
#define PQKX_ON_EVERY_BACKEND(Suite) PQKX_ON_BACKENDS(Suite, ::pqkx::Catalog::OnEveryBackend())
#define PQKX_ON_BASE_BACKENDS(Suite) PQKX_ON_BACKENDS(Suite, ::pqkx::test::BaseCatalogs())
// NOLINTEND(bugprone-macro-parentheses)
