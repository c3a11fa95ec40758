// The historic schemes against every vector that exists, and against bad input.
#include <bit>

#include "core/schemes/historic/schoolbook.h"
#include "schemes/historic/bliss.h"
#include "schemes/historic/gaussian_table.h"
#include "support/nist_kat.h"

namespace pqkx::test {
namespace {

using testing::HasSubstr;

PQKX_ON_BASE_BACKENDS(Historic);

TEST(Sike, MatchesItsVectors) {
  PQKX_SKIP_WITHOUT_PUBLIC_VECTORS();
  ExpectNistAnswers(*FindKem("sike-p751").value(), kPublicVectors / "sike/sikep751.rsp", {32, 48});
}

TEST(McEliece, MatchesItsVector) {
  PQKX_SKIP_WITHOUT_PUBLIC_VECTORS();
  const Kem& kem = *FindKem("mceliece-348864").value();
  const Record known = ReadRspRecords(kPublicVectors / "classic-mceliece/mceliece348864.rsp").at(0);
  NistRandom random(known.Hex("seed"));
  const KeyPair pair = kem.Generate(random).value();
  EXPECT_EQ(Sha256(pair.public_key), ToHex(known.Hex("pk_sha256")));
  EXPECT_EQ(Hex(pair.secret_key->Serialize()), ToHex(known.Hex("sk")));
  const Encapsulation sent = kem.Encapsulate(pair.public_key, random).value();
  EXPECT_EQ(sent.ciphertext, known.Hex("ct"));
  EXPECT_EQ(Hex(sent.secret), ToHex(known.Hex("ss")));
  EXPECT_EQ(Hex(DecapsulateWith(kem, known.Hex("sk"), known.Hex("ct")).value()), Hex(sent.secret));
}

// Between them, the 55 errors cover every place. H starts with I, so a
// ciphertext with few bits is an error of the wrong weight.
TEST(McEliece, CorrectsErrorsAnywhereAndOnlyOfWeightT) {
  const Kem& kem = *FindKem("mceliece-348864").value();
  const KeyPair pair = GenerateFrom(kem, Bytes(32, 1));
  Numbers places(128);
  for (int first = 0; first < 3488; first += 64) {
    for (int i = 0; i < 128; ++i) places[i] = (first + i) % 3488;
    const Encapsulation sent = EncapsulateFrom(kem, pair.public_key, FromFields(places, 16));
    EXPECT_EQ(Hex(pair.secret_key->Decapsulate(sent.ciphertext).value()), Hex(sent.secret));
  }
  const SecretBytes key = pair.secret_key->Serialize();
  const Bytes s(key.Expose().end() - 436, key.Expose().end());
  for (const int weight : {0, 63, 65}) {
    Bytes c = FromFields(Numbers(weight, 1), 1);
    c.resize(96);
    EXPECT_EQ(Hex(pair.secret_key->Decapsulate(c).value()),
              ToHex(Shake(EVP_shake256(), Bytes{0} + s + c, 32)));
  }
}

TEST_P(Historic, NewHopeMatchesItsVectors) {
  PQKX_SKIP_WITHOUT_PUBLIC_VECTORS();
  const Kem& kem = Scheme("newhope-usenix");
  const auto records = ReadRspRecords(kPublicVectors / "newhope-usenix/final.rsp");
  ASSERT_EQ(records.size(), 10U);
  for (const Record& known : records) {
    const KeyPair pair = GenerateFrom(kem, known.Hex("a_seed") + known.Hex("a_noise"));
    EXPECT_EQ(ToHex(pair.public_key), ToHex(known.Hex("msg_a")));
    const Encapsulation sent = EncapsulateFrom(kem, known.Hex("msg_a"), known.Hex("b_noise"));
    EXPECT_EQ(ToHex(sent.ciphertext), ToHex(known.Hex("msg_b")));
    EXPECT_EQ(Hex(sent.secret), ToHex(known.Hex("ss")));
    EXPECT_EQ(Hex(pair.secret_key->Decapsulate(sent.ciphertext).value()), Hex(sent.secret));
  }
}

// The files have their own `a`. So their keys check the schoolbook product, which checks our keys
// in noise_test.cc.
TEST_P(Historic, SinghMatchesItsVectors) {
  PQKX_SKIP_WITHOUT_PUBLIC_VECTORS();
  for (const auto& [n, q] : {std::pair{512, 25601}, {1024, 40961}}) {
    const std::string size = std::to_string(n);
    const Record known = ReadJsonRecord(kPublicVectors / "singh" /
                                        ("rlwe_" + size + "_" + std::to_string(q) + ".json"));
    const int width = std::bit_width(static_cast<unsigned>(q));
    for (const auto& [at, noise, largest] :
         {std::tuple{"cases/0/", "-uniform", 5}, {"cases/1/", "-gauss", GaussianTable(800).size}}) {
      const auto name = [at = std::string(at)](const char* field) { return at + field; };
      const Numbers s = List(known, name("s1"));
      EXPECT_EQ(MulAdd(List(known, "a"), s, -1, List(known, name("b")), q),
                MulAdd(Numbers(n), s, -1, List(known, name("s0")), q));
      const auto secret = DecapsulateWith(
          Scheme("vs-" + size + noise), FromFields(s, std::bit_width(2U * largest), largest),
          FromFields(List(known, name("u")), width) + known.Hex(name("hint")));
      EXPECT_EQ(Hex(secret.value()), Sha3(known.Hex(name("mu"))));
    }
  }
}

// With s = 1, Alice's w is u. So this sees the very ends of the published intervals.
TEST_P(Historic, SinghReconcilesInThePublishedIntervals) {
  PQKX_SKIP_WITHOUT_PUBLIC_VECTORS();
  const Record known = ReadJsonRecord(kPublicVectors / "singh/rlwe_512_25601.json");
  Numbers one(512);
  one[0] = 1;
  for (const int hint : {0, 1}) {
    const Numbers ends = List(known, "rec_hint" + std::to_string(hint));
    Numbers u(512);
    Numbers mu(512);
    for (int i = 0; i < 512; ++i) {
      u[i] = ends.at(i % 2) - 128 + i / 2;
      mu[i] = ends[0] < u[i] && u[i] < ends[1];
    }
    const auto secret = DecapsulateWith(Scheme("vs-512-uniform"), FromFields(one, 4, 5),
                                        FromFields(u, 15) + Bytes(64, -hint));
    EXPECT_EQ(Hex(secret.value()), Sha3(FromFields(mu, 1)));
  }
}

// The published first entry is just below 1/8, which 128 bits cannot tell from 1/8.
TEST(Bcns15, ComputesThePublishedGaussianTable) {
  PQKX_SKIP_WITHOUT_PUBLIC_VECTORS();
  const Record known = ReadJsonRecord(kPublicVectors / "bcns15/constants.json");
  constexpr GaussianTable kTable(800);
  for (int i = 0; i < 52; ++i) {
    const std::string top = known.Text("cdf_192bit/" + std::to_string(i)).substr(0, 16);
    EXPECT_EQ(i < kTable.size ? kTable.entries[i] : (uint64_t{1} << 62) - 1,
              (std::stoull(top, nullptr, 16) >> 2) + (i == 0));
  }
}

// Decapsulation encrypts again, so it succeeds only if every byte of the ciphertext is ours too.
TEST_P(Historic, NtruEncryptMatchesLibntrusVectors) {
  PQKX_SKIP_WITHOUT_PUBLIC_VECTORS();
  for (const std::string n : {"439", "743"}) {
    const Kem& kem = Scheme("ntru-ees-" + n);
    const Record known = ReadJsonRecord(kPublicVectors / "ntruencrypt" / ("ees" + n + "ep1.json"));
    const Bytes public_key = FromFields(List(known, "h"), 11);
    Bytes places;
    for (const char* list : {"F1/minus", "F1/plus", "F2/minus", "F2/plus", "F3/minus", "F3/plus"}) {
      places = places + FromFields(List(known, list), 16);
    }
    for (const std::string at : {"cases/0/", "cases/1/", "cases/2/"}) {
      EXPECT_EQ(Hex(DecapsulateWith(kem, places + public_key, known.Hex(at + "ct")).value()),
                Sha3(known.Hex(at + "msg")));
    }
    const Bytes coins = known.Hex("cases/1/msg") + known.Hex("cases/1/b");
    EXPECT_EQ(EncapsulateFrom(kem, public_key, coins).ciphertext, known.Hex("cases/1/ct"));
  }
}

TEST_P(Historic, RefusesValuesOutOfRange) {
  for (const char* name :
       {"bcns15", "vs-512-gauss", "vs-1024-bin", "newhope-usenix", "lp-192", "u-lp-256",
        "ring-u-lp-256", "ntru-1998-107", "ntru-ees-439", "sike-p751", "sidh-p751-compressed"}) {
    SCOPED_TRACE(name);
    const Kem& kem = Scheme(name);
    const KemSizes& sizes = kem.info().sizes;
    EXPECT_THAT(Refusal(kem.ParsePublicKey(Bytes(sizes.public_key, 0xff))), HasSubstr("not valid"));
    EXPECT_THAT(Refusal(kem.ParseSecretKey(Bytes(sizes.secret_key, 0xff))), HasSubstr("not valid"));
    const KeyPair pair = GenerateFrom(kem, Bytes(sizes.seed));
    EXPECT_THAT(Refusal(pair.secret_key->Decapsulate(Bytes(sizes.ciphertext, 0xff))),
                HasSubstr("not valid"));
  }
  EXPECT_THAT(Refusal(Scheme("mceliece-348864").ParseSecretKey(Bytes(6492))), HasSubstr("pivots"));
  EXPECT_THAT(Refusal(Scheme("ntru-1998-107").ParseSecretKey(Bytes(27))), HasSubstr("no inverse"));
}

TEST(Bliss, RefusesAlteredMessagesSignaturesAndKeys) {
  const bliss::SecretKey key = bliss::Generate({1});
  const ByteView message = AsBytes("a message");
  const bliss::Signature good = bliss::Sign(key, message, {2});
  ASSERT_TRUE(Verify(key.public_key, message, good));
  EXPECT_FALSE(Verify(key.public_key, AsBytes("a massage"), good));
  EXPECT_FALSE(Verify(bliss::Generate({3}).public_key, message, good));
  for (size_t i = 0; i < bliss::kN; i += 17) {
    std::array<bliss::Signature, 5> bad{good, good, good, good, good};
    bad[0].z1[i] += 1;
    bad[1].z2[i] -= 1;
    bad[2].c[i % 32] ^= 1 << i % 8;
    bad[3].z1[i] -= bliss::kQ;  // These two satisfy the equation, but are not short.
    bad[4].z2[i] += 24;
    for (const auto& signature : bad) EXPECT_FALSE(Verify(key.public_key, message, signature)) << i;
  }
}

TEST(Bliss, SignaturesVerifyAndHaveTheDeviationSigma) {
  const bliss::SecretKey key = bliss::Generate({4});
  EXPECT_EQ(std::ranges::count(key.s1, 0), 512 - 154);
  double squares = 0;
  for (uint8_t run = 0; run < 200; ++run) {
    const bliss::Signature signature = bliss::Sign(key, Bytes(run), {run});
    EXPECT_TRUE(Verify(key.public_key, Bytes(run), signature));
    for (const int z : signature.z1) squares += z * z;
  }
  EXPECT_NEAR(std::sqrt(squares / (200 * 512)), 215, 2);  // Four standard errors.
}

}  // namespace
}  // namespace pqkx::test
