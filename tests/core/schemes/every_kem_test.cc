// What holds for every entry of the catalog.
#include <openssl/evp.h>

#include <algorithm>
#include <fstream>
#include <random>

#include "support/backends.h"
#include "support/kems.h"
#include "support/noisy_kem.h"

namespace pqkx::test {
namespace {

using testing::HasSubstr;

// NOLINTNEXTLINE(bugprone-random-generator-seed): the runs must repeat.
class SeededRandom final : public Random {
 public:
  Status Fill(std::span<uint8_t> out) override {
    std::ranges::generate(out, std::ref(engine_));
    return {};
  }

 private:
  std::mt19937 engine_;
};

std::vector<const Kem*> KemsOnEveryBackend() {
  std::vector<const Kem*> kems;
  for (const Catalog* catalog : Catalog::OnEveryBackend()) {
    const bool is_first = kems.empty();
    for (const Kem* kem : catalog->kems()) {
      // Its other schemes are the AVX2 back end's.
      if (catalog->backend() == "avx512" && kem->info().tier != Tier::kStandard) continue;
      // Another library's are the same on every back end, and some are slow to make a key.
      const std::string& family = kem->info().family;
      if (is_first || (family != "Classical" && family != "liboqs")) kems.push_back(kem);
    }
    kems.push_back(catalog->Find("x25519+rlwe-fmma-1024").value());
  }
  return kems;
}

class EveryKem : public testing::TestWithParam<const Kem*> {
 protected:
  const Kem& kem_ = *GetParam();
  const KemSizes& sizes_ = kem_.info().sizes;
  SeededRandom random_;
};

INSTANTIATE_TEST_SUITE_P(Each, EveryKem, testing::ValuesIn(KemsOnEveryBackend()),
                         [](const auto& test) {
                           std::string name = test.param->name();
                           std::ranges::replace_if(name, [](char c) { return !isalnum(c); }, '_');
                           return name + "_" + std::to_string(test.index);
                         });

bool FailsAtTimes(const Kem& kem) {
  const std::string& rate = kem.info().failure_rate;
  return rate.starts_with("2^") && std::stod(rate.substr(2)) > -40;
}

// A scheme that fails at times gets an exchange that repeats. Its rate has a test of its own.
TEST_P(EveryKem, BothSidesAgreeAndSizesAreAsStated) {
  Random& random = FailsAtTimes(kem_) ? random_ : SystemRandom();
  const KeyPair pair = kem_.Generate(random).value();
  const Encapsulation sent = kem_.Encapsulate(pair.public_key, random).value();
  const SecretBytes encoded = pair.secret_key->Serialize();
  EXPECT_EQ(pair.public_key.size(), sizes_.public_key);
  EXPECT_EQ(encoded.size(), sizes_.secret_key);
  EXPECT_EQ(sent.ciphertext.size(), sizes_.ciphertext);
  EXPECT_EQ(sent.secret.size(), sizes_.shared_secret);
  const auto parsed = kem_.ParseSecretKey(encoded.Expose()).value();
  EXPECT_EQ(Hex(parsed->Serialize()), Hex(encoded));
  EXPECT_EQ(Hex(parsed->Decapsulate(sent.ciphertext).value()), Hex(sent.secret));
  EXPECT_EQ(Hex(pair.secret_key->Decapsulate(sent.ciphertext).value()), Hex(sent.secret));
  EXPECT_EQ(static_cast<bool>(pair.secret_key->Decapsulate(sent.ciphertext)),
            kem_.info().notion == Notion::kCca);
}

TEST_P(EveryKem, NamesBothLengthsWhenOneIsWrong) {
  const KeyPair pair = kem_.Generate(random_).value();
  const auto names = [](size_t size, size_t right) {
    return testing::AllOf(HasSubstr("is " + std::to_string(size) + " bytes"),
                          HasSubstr("needs " + std::to_string(right)));
  };
  for (const int off : {-1, 1}) {
    const Bytes key(sizes_.public_key + off);
    const Bytes secret_key(sizes_.secret_key + off);
    const Bytes ciphertext(sizes_.ciphertext + off);
    EXPECT_THAT(Refusal(kem_.ParsePublicKey(key)), names(key.size(), sizes_.public_key));
    EXPECT_THAT(Refusal(kem_.ParseSecretKey(secret_key)),
                names(secret_key.size(), sizes_.secret_key));
    EXPECT_THAT(Refusal(pair.secret_key->Decapsulate(ciphertext)),
                names(ciphertext.size(), sizes_.ciphertext));
  }
}

TEST_P(EveryKem, NoFlippedBitOfACcaCiphertextYieldsTheSecret) {
  if (kem_.info().notion != Notion::kCca)
    GTEST_SKIP() << "an IND-CPA scheme promises no such thing";
  const KeyPair pair = kem_.Generate(random_).value();
  const Encapsulation sent = kem_.Encapsulate(pair.public_key, random_).value();
  const size_t flips = kem_.info().slow ? 2 : 64;
  for (size_t flip = 0; flip < flips; ++flip) {
    Bytes damaged = sent.ciphertext;
    damaged[flip * (damaged.size() - 1) / (flips - 1)] ^= 1 << (flip + 1) % 8;
    const auto secret = pair.secret_key->Decapsulate(damaged);
    EXPECT_TRUE(!secret || Hex(*secret) != Hex(sent.secret)) << flip;
  }
}

// SHA-256 of every output of many seeded exchanges, a damaged ciphertext's included.
std::string DigestOfRuns(const Kem& kem, int runs) {
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> hash(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  EVP_DigestInit(hash.get(), EVP_sha256());
  const auto add = [&](ByteView bytes) {
    EVP_DigestUpdate(hash.get(), bytes.data(), bytes.size());
  };
  SeededRandom random;
  for (int run = 0; run < runs; ++run) {
    const KeyPair pair = kem.Generate(random).value();
    const SecretBytes secret_key = pair.secret_key->Serialize();
    Encapsulation sent = kem.Encapsulate(pair.public_key, random).value();
    add(pair.public_key);
    add(secret_key.Expose());
    add(sent.ciphertext);
    add(sent.secret.Expose());
    add(pair.secret_key->Decapsulate(sent.ciphertext).value().Expose());
    sent.ciphertext[run * 37 % sent.ciphertext.size()] ^= 1 << run % 8;
    const auto damaged = DecapsulateWith(kem, secret_key.Expose(), sent.ciphertext);
    add(damaged ? damaged->Expose() : AsBytes("refused"));
  }
  Bytes digest(32);
  EVP_DigestFinal(hash.get(), digest.data(), nullptr);
  return ToHex(digest);
}

// Pinned while the known-answer tests passed; they guard a checkout that lacks the public vectors.
TEST_P(EveryKem, SeededRunsGiveThePinnedDigest) {
  if (sizes_.seed == 0) GTEST_SKIP() << "its keys do not come from a seed";
  std::ifstream pinned(kOwnVectors / "digests.txt");
  std::string name;
  std::string digest;
  int runs = 0;
  while (pinned >> name >> runs >> digest) {
    if (name != kem_.name()) continue;
    EXPECT_EQ(DigestOfRuns(kem_, runs), digest);
    return;
  }
  runs = kem_.info().slow ? 3 : 300;
  FAIL() << "once its vectors pass, add this line to tests/vectors/digests.txt:\n"
         << kem_.name() << " " << runs << " " << DigestOfRuns(kem_, runs);
}

TEST(Catalog, FindsNamesInEitherCaseAndSuggestsTheNearest) {
  EXPECT_EQ(FindKem("ML-KEM-768").value()->name(), "ml-kem-768");
  EXPECT_THAT(FindKem("ml-kem-786").error().message(), HasSubstr("did you mean 'ml-kem-768'"));
  EXPECT_THAT(FindKem("x\n").error().message(), HasSubstr("'x\\x0a'"));
}

TEST(Catalog, RunsTheBackendsThatTheProcessorIsKnownToHave) {
  std::string names;
  for (const Catalog* catalog : Catalog::OnEveryBackend()) {
    names.append(names.empty() ? "" : " ").append(catalog->backend());
  }
  EXPECT_EQ(names, ExpectedBackends());
}

TEST(Catalog, PrefersAvx512WhereItRuns) {
  if (!ExpectedBackends().ends_with("avx512")) {
    GTEST_SKIP() << "this processor lacks AVX-512, so that back end is not tested";
  }
  EXPECT_EQ(Catalog::OnEveryBackend().back()->backend(), "avx512");
}

TEST(Catalog, TiersFollowTheEstimates) {
  for (const Kem* kem : Catalog::Active().value()->kems()) {
    const KemInfo& info = kem->info();
    if (info.classical_bits < 100 || info.quantum_bits == 0) {
      EXPECT_EQ(info.tier, Tier::kInsecure) << info.name;
    }
    EXPECT_EQ(info.tier == Tier::kStandard, info.name == "x-wing" || info.family == "ML-KEM");
  }
}

TEST(NoisyKem, FailsAboutAThirdOfTheTime) {
  SeededRandom random;
  int failures = 0;
  for (int run = 0; run < 1000; ++run) {
    const KeyPair pair = NoisyKem().Generate(random).value();
    const Encapsulation sent = NoisyKem().Encapsulate(pair.public_key, random).value();
    failures += Hex(pair.secret_key->Decapsulate(sent.ciphertext).value()) != Hex(sent.secret);
  }
  EXPECT_NEAR(failures, 333, 70);
}

}  // namespace
}  // namespace pqkx::test
