// Kyber, NewHope, Saber, NTRU and FrodoKEM.
#include <openssl/evp.h>
#include <pthread.h>

#include <algorithm>

#include "support/kems.h"
#include "support/nist_kat.h"

namespace pqkx::test {
namespace {

using testing::HasSubstr;

PQKX_ON_BASE_BACKENDS(Rivals);

// The published files are named without hyphens.
void ExpectAnswers(const Kem& kem, const char* folder, const std::vector<size_t>& key_draws) {
  std::string file = kem.name() + ".rsp";
  std::erase(file, '-');
  ExpectNistAnswers(kem, kPublicVectors / folder / file, key_draws);
}

TEST_P(Rivals, KyberGivesItsKnownAnswers) {
  PQKX_SKIP_WITHOUT_PUBLIC_VECTORS();
  for (const char* name : {"kyber-512", "kyber-768", "kyber-1024"}) {
    ExpectAnswers(Scheme(name), "kyber", {32, 32});
  }
}

TEST_P(Rivals, NewHopeGivesItsKnownAnswers) {
  PQKX_SKIP_WITHOUT_PUBLIC_VECTORS();
  for (const std::string name : {"newhope-512", "newhope-1024"}) {
    ExpectAnswers(Scheme(name + "-cpa"), "newhope", {32});
    ExpectAnswers(Scheme(name + "-cca"), "newhope", {32, 32});
  }
}

TEST_P(Rivals, SaberGivesItsKnownAnswers) {
  PQKX_SKIP_WITHOUT_PUBLIC_VECTORS();
  for (const char* name : {"lightsaber", "saber", "firesaber"}) {
    ExpectAnswers(Scheme(name), "saber", {32, 32, 32});
  }
}

TEST_P(Rivals, NtruGivesItsKnownAnswers) {
  PQKX_SKIP_WITHOUT_PUBLIC_VECTORS();
  ExpectAnswers(Scheme("ntru-hps-2048-509"), "ntru", {2413, 32});
  ExpectAnswers(Scheme("ntru-hps-2048-677"), "ntru", {3211, 32});
  ExpectAnswers(Scheme("ntru-hps-4096-821"), "ntru", {3895, 32});
  ExpectAnswers(Scheme("ntru-hrss-701"), "ntru", {1400, 32});
}

TEST_P(Rivals, FrodoKemGivesItsKnownAnswers) {
  PQKX_SKIP_WITHOUT_PUBLIC_VECTORS();
  for (const std::string generator : {"aes", "shake"}) {
    ExpectAnswers(Scheme("frodokem-640-" + generator), "frodokem", {64});
    ExpectAnswers(Scheme("frodokem-976-" + generator), "frodokem", {88});
    ExpectAnswers(Scheme("frodokem-1344-" + generator), "frodokem", {112});
  }
}

// No known answer has a bad ciphertext, so these tests work out the rejection with OpenSSL.

Bytes Digest(const char* function, size_t size, ByteView first, ByteView second = {}) {
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> hash(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  EVP_DigestInit(hash.get(), EVP_get_digestbyname(function));
  for (const ByteView part : {first, second})
    EVP_DigestUpdate(hash.get(), part.data(), part.size());
  Bytes digest(size);
  EXPECT_EQ(std::string_view(function).starts_with("SHAKE")
                ? EVP_DigestFinalXOF(hash.get(), digest.data(), size)
                : EVP_DigestFinal(hash.get(), digest.data(), nullptr),
            1);
  return digest;
}

struct Exchanged {
  explicit Exchanged(const Kem& kem)
      : pair(kem.Generate(SystemRandom()).value()),
        secret_key(pair.secret_key->Serialize()),
        ciphertext(kem.Encapsulate(pair.public_key, SystemRandom()).value().ciphertext) {}

  std::string Secret() const { return Hex(pair.secret_key->Decapsulate(ciphertext).value()); }

  KeyPair pair;
  SecretBytes secret_key;
  Bytes ciphertext;
};

TEST_P(Rivals, ADamagedCiphertextYieldsTheHashOfZAndItsHash) {
  for (const auto& [name, h, kdf] : {std::array{"kyber-768", "SHA3-256", "SHAKE256"},
                                     std::array{"saber", "SHA3-256", "SHA3-256"},
                                     std::array{"newhope-512-cca", "SHAKE256", "SHAKE256"}}) {
    Exchanged run(Scheme(name));
    run.ciphertext.back() ^= 1;
    const ByteView z = run.secret_key.Expose().last(32);
    EXPECT_EQ(run.Secret(), ToHex(Digest(kdf, 32, z, Digest(h, 32, run.ciphertext)))) << name;
  }
}

TEST_P(Rivals, FrodoKemRejectsAChangeThatDecryptionWouldNotNotice) {
  Exchanged run(Scheme("frodokem-640-aes"));
  run.ciphertext.end()[-33] ^= 1;  // The lowest bit of C's last entry.
  EXPECT_EQ(run.Secret(),
            ToHex(Digest("SHAKE128", 16, run.ciphertext, run.secret_key.Expose().first(16))));
}

TEST_P(Rivals, NtruRejectsOnEachOfItsThreeChecks) {
  Exchanged run(Scheme("ntru-hps-2048-509"));
  const auto expect_rejection = [&](const char* why) {
    const ByteView prf_key = run.secret_key.Expose().last(32);
    EXPECT_EQ(run.Secret(), ToHex(Digest("SHA3-256", 32, prf_key, run.ciphertext))) << why;
  };
  run.ciphertext.back() ^= 0x80;
  expect_rejection("a spare bit is set");
  std::ranges::fill(run.ciphertext, 0);
  expect_rejection("r = 0 is ternary, but m = 0 has the wrong weight");
  run = Exchanged(Scheme("ntru-hrss-701"));
  run.ciphertext[0] ^= 0x80;
  expect_rejection("r is not ternary");
}

TEST_P(Rivals, KeysThatNoOneCouldHaveGeneratedAreRefused) {
  for (const char* name : {"kyber-512", "newhope-512-cpa", "newhope-512-cca", "ntru-hrss-701"}) {
    const Bytes ones(Scheme(name).info().sizes.public_key, 0xff);
    EXPECT_THAT(Refusal(Scheme(name).ParsePublicKey(ones)), HasSubstr("not valid")) << name;
  }
  const auto refusal_with = [](const char* name, ptrdiff_t at, std::array<uint8_t, 2> change) {
    Exchanged run(Scheme(name));
    const auto key = run.secret_key.Expose();
    std::ranges::copy(change, at < 0 ? key.end() + at : key.begin() + at);
    return Refusal(Scheme(name).ParseSecretKey(key));
  };
  for (const char* name : {"kyber-512", "newhope-512-cpa", "newhope-512-cca", "ntru-hrss-701"}) {
    EXPECT_THAT(refusal_with(name, 0, {0xff, 0xff}), HasSubstr("out of range")) << name;
  }
  EXPECT_THAT(refusal_with("saber", 0, {5, 0}), HasSubstr("out of range"));
  EXPECT_THAT(refusal_with("frodokem-640-aes", -18, {13, 0}), HasSubstr("out of range"));
  for (const char* name : {"saber", "frodokem-640-aes"}) {
    Exchanged run(Scheme(name));
    run.secret_key.Expose()[1500] ^= 1;  // In the public key.
    EXPECT_THAT(Refusal(Scheme(name).ParseSecretKey(run.secret_key.Expose())), HasSubstr("hash"));
  }
}

// 128 KiB is the least that a C library gives a thread by default. Overflowing it would crash.
TEST_P(Rivals, TheLargestFrodoKemRunsOnASmallStack) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "a sanitizer enlarges every frame";
#endif
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  ASSERT_EQ(pthread_attr_setstacksize(&attributes, 128 << 10), 0);
  pthread_attr_setguardsize(&attributes, 1 << 20);
  const auto exchange = [](void* /*unused*/) -> void* {
    EXPECT_EQ(Exchanged(Scheme("frodokem-1344-shake")).Secret().size(), 64U);
    return nullptr;
  };
  pthread_t thread;
  ASSERT_EQ(pthread_create(&thread, &attributes, exchange, nullptr), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

}  // namespace
}  // namespace pqkx::test
