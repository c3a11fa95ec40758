#include "lab/kem_bench.h"

#include <gmock/gmock.h>
#include <openssl/crypto.h>
#include <openssl/rand.h>

#include "lab/footprint.h"
#include "pqkx/catalog.h"

namespace pqkx::lab {
namespace {

testing::Matcher<int64_t> JustAbove(int64_t bytes) {
  return testing::AllOf(testing::Ge(bytes), testing::Lt(bytes + 8192));
}

TEST(Footprint, SeesStackThatWasWiped) {
  const Footprint footprint = MeasureFootprint([] {
    std::array<uint8_t, 100'000> local;
    Wipe(local.data(), local.size());
  });
  EXPECT_THAT(footprint.stack_bytes, JustAbove(100'000));
  EXPECT_EQ(footprint.heap_bytes, 0);
  EXPECT_EQ(footprint.random_bytes, 0);
}

TEST(Footprint, HeapIsThePeakOfEveryKindOfAllocation) {
  struct alignas(64) Aligned {
    std::array<uint8_t, 20'000> bytes;
  };
  const Footprint footprint = MeasureFootprint([] {
    for (int i = 0; i < 3; ++i) {
      const SecretBytes plain(30'000);
      const auto aligned = std::make_unique<Aligned>();
      Wipe(aligned.get(), sizeof(Aligned));
      OPENSSL_free(OPENSSL_realloc(OPENSSL_malloc(10'000), 40'000));
    }
  });
  EXPECT_THAT(footprint.heap_bytes, JustAbove(90'000));
}

TEST(Footprint, CountsRandomBytesThatOpenSslIsAskedForDirectly) {
  std::array<uint8_t, 100> drawn{};
  const Footprint footprint = MeasureFootprint([&] {
    SystemRandom().Fill(drawn).value();
    RAND_bytes(drawn.data(), 11);
  });
  EXPECT_EQ(footprint.random_bytes, 111);
  EXPECT_LT(std::ranges::count(drawn, 0), 20);
}

TEST(Footprint, PassesOnAnException) {
  int calls = 0;
  const auto fail_when_measured = [&] {
    if (++calls == 2) throw std::runtime_error("no");
  };
  EXPECT_THROW(MeasureFootprint(fail_when_measured), std::runtime_error);
}

TEST(KemBench, WhatItMeasuresAgreesWithWhatEachSchemeDeclares) {
  std::vector<const Kem*> kems;
  for (const Kem* kem : Catalog::Active().value()->kems()) {
    if (!kem->info().slow) kems.push_back(kem);
  }
  Progress progress;
  const std::vector<KemResult> results = MeasureKems(kems, "any", Effort::Exactly(2), progress);
  ASSERT_EQ(results.size(), kems.size());
  for (size_t i = 0; i < kems.size(); ++i) {
    const KemInfo& info = kems[i]->info();
    const KemResult& row = results[i];
    SCOPED_TRACE(info.name);
    EXPECT_EQ(row.count, 2);
    EXPECT_EQ(row.public_key_bytes, info.sizes.public_key);
    EXPECT_EQ(row.ciphertext_bytes, info.sizes.ciphertext);
    EXPECT_EQ(row.secret_key_bytes, info.sizes.secret_key);
    EXPECT_EQ(row.shared_secret_bytes, info.sizes.shared_secret);
    EXPECT_GE(row.random_bytes, std::max<int64_t>(info.sizes.seed + info.sizes.coins, 1));
    EXPECT_GE(row.heap_bytes, row.public_key_bytes + row.ciphertext_bytes);
    EXPECT_GT(row.stack_bytes, 0);
    EXPECT_EQ(row.reused.has_value(), info.notion == Notion::kCca);
    EXPECT_GT(row.exchange.median,
              std::max({row.keygen.median, row.encaps.median, row.decaps.median}));
  }
}

TEST(KemBench, AStoppedRunKeepsTheSchemesThatHadATurn) {
  struct StopsAtTheSecond : Progress {
    void Show(double, std::string_view) override { ++turns; }
    bool stopped() const override { return turns > 1; }
    int turns = 0;
  } progress;
  const Kem* const kems[] = {FindKem("ml-kem-512").value(), FindKem("x25519").value()};
  const std::vector<KemResult> results = MeasureKems(kems, "any", Effort::Exactly(16), progress);
  ASSERT_EQ(results.size(), 1);
  EXPECT_EQ(results[0].scheme, "ml-kem-512");
  EXPECT_EQ(results[0].count, 2);
  EXPECT_EQ(results[0].random_bytes, 96);
}

}  // namespace
}  // namespace pqkx::lab
