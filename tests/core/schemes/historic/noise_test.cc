// The historic schemes without vectors: their equations by schoolbook arithmetic, the statistics of
// their samplers, and their failure rates, computed and measured.
#include <bit>
#include <cmath>
#include <iostream>
#include <numeric>

#include "core/schemes/historic/schoolbook.h"
#include "schemes/historic/gaussian_table.h"
#include "support/nist_kat.h"

namespace pqkx::test {
namespace {

using Law = std::map<int64_t, double>;  // Each value's chance.

Law Normalised(int largest, auto weight) {
  Law law;
  double sum = 0;
  for (int x = -largest; x <= largest; ++x) sum += law[x] = weight(x);
  for (auto& [x, chance] : law) chance /= sum;
  return law;
}

Law Uniform(int bound) {
  return Normalised(bound, [](int) { return 1; });
}
Law Binomial(int k) {
  return Normalised(k, [k](int x) { return 1 / std::tgamma(k + x + 1) / std::tgamma(k - x + 1); });
}
template <int kHundredths>
Law Gaussian() {
  return Normalised(GaussianTable(kHundredths).size, [](int x) {
    return std::exp(-M_PI * x * x * 1e4 / kHundredths / kHundredths);
  });
}

Law ProductOfTwo(const Law& law) {
  Law product;
  for (const auto& [x, p] : law) {
    for (const auto& [y, q] : law) product[x * y] += p * q;
  }
  return product;
}

int Largest(const Law& law) { return law.rbegin()->first; }

// Pearson's test, with the rare values pooled, at five standard deviations.
void ExpectLaw(const Numbers& samples, const Law& law) {
  std::map<int64_t, double> counts;
  for (const int64_t x : samples) ++counts[x];
  for (const auto& [x, count] : counts) ASSERT_TRUE(law.contains(x)) << x;
  double statistic = 0;
  double bins = 0;
  double rare_excess = 0;
  for (const auto& [x, chance] : law) {
    const double expected = chance * samples.size();
    if (expected < 10) {
      rare_excess += counts[x] - expected;
    } else {
      statistic += std::pow(counts[x] - expected, 2) / expected;
      ++bins;
    }
  }
  EXPECT_LT(statistic, bins + 5 * std::sqrt(2 * bins));
  EXPECT_LT(rare_excess, 25);
}

// Noise that is a sum of independent terms, so many of each symmetric law.
using Terms = std::vector<std::pair<int, Law>>;

// The chance that one of `symbols` fails, if noise of magnitude x spoils it with chance
// `spoils(x)`. The noise's density is the saddle-point approximation, which stays good far into the
// tail.
double FailureRate(int symbols, const Terms& terms, auto spoils) {
  double rate = 0;
  for (double t = 0, step = 0, density = 1; density > 1e-50; t += step) {
    double log_moment = 0;
    double x = 0;
    double variance = 0;
    for (const auto& [count, law] : terms) {
      double sums[3] = {};
      for (const auto& [value, chance] : law) {
        const double tilted = chance * std::exp(t * value);
        sums[0] += tilted;
        sums[1] += tilted * value;
        sums[2] += tilted * value * value;
      }
      log_moment += count * std::log(sums[0]);
      x += count * sums[1] / sums[0];
      variance += count * (sums[2] / sums[0] - std::pow(sums[1] / sums[0], 2));
    }
    density = std::exp(log_moment - t * x) / std::sqrt(2 * M_PI * variance);
    step = 0.02 / std::sqrt(variance);
    rate += 2 * density * variance * step * spoils(x);
    if (density * variance * step < rate * 1e-6 * (t > 0)) break;
  }
  return symbols * rate;
}

struct PeikertSet {
  const char* name;
  int n;
  int64_t q;
  Law noise;

  // Noise between q / 8 and 3q / 8 spoils a bit or not, as v lies in its quadrant.
  double Failures() const {
    return FailureRate(n, {{2 * n, ProductOfTwo(noise)}, {1, noise}},
                       [this](double x) { return std::clamp(4 * x / q - 0.5, 0.0, 1.0); });
  }
};

const PeikertSet kPeikertSets[] = {
    {"bcns15", 1024, UINT32_MAX, Gaussian<800>()}, {"vs-512-uniform", 512, 25601, Uniform(5)},
    {"vs-512-gauss", 512, 25601, Gaussian<800>()}, {"vs-512-bin", 512, 12289, Binomial(24)},
    {"vs-1024-uniform", 1024, 40961, Uniform(5)},  {"vs-1024-gauss", 1024, 40961, Gaussian<800>()},
    {"vs-1024-bin", 1024, 12289, Binomial(16)}};

struct LpSet {
  const char* name;
  int n;
  Law noise;

  double Failures() const {
    return FailureRate(128, {{2 * n, ProductOfTwo(noise)}, {1, noise}},
                       [](double x) { return x > 4093 / 4.0; });
  }
};

const LpSet kLpSets[] = {{"lp-192", 192, Gaussian<887>()},
                         {"lp-256", 256, Gaussian<835>()},
                         {"lp-320", 320, Gaussian<800>()}};

struct NtruSet {
  const char* name;
  int n, bits, df, dg, d;

  // Of 3 phi g + f m, as if the coefficients of g were independent.
  double Failures() const {
    const double share = 1.0 * dg / n;
    const Law thrice_g = {{-3, share}, {0, 1 - 2 * share}, {3, share}};
    return FailureRate(n, {{2 * d, thrice_g}, {2 * df - 1, Uniform(1)}},
                       [this](double x) { return x > 1 << (bits - 1); });
  }
};

constexpr NtruSet kNtruSets[] = {{"ntru-1998-107", 107, 6, 15, 12, 5},
                                 {"ntru-1998-167", 167, 7, 61, 20, 18},
                                 {"ntru-1998-503", 503, 8, 216, 72, 55}};

struct Exchange {
  explicit Exchange(const Kem& kem, int run = 0) {
    NistRandom random(Bytes(48, run));
    const KeyPair pair = kem.Generate(random).value();
    const Encapsulation sent = kem.Encapsulate(pair.public_key, random).value();
    const SecretBytes key = pair.secret_key->Serialize();
    public_key = pair.public_key;
    secret_key.assign(key.Expose().begin(), key.Expose().end());
    ciphertext = sent.ciphertext;
    secret = Hex(sent.secret);
  }

  Bytes public_key, secret_key, ciphertext;
  std::string secret;
};

Numbers SmallValues(ByteView bytes, const Law& law, size_t count) {
  return Fields(bytes, std::bit_width(2U * Largest(law)), count, 0, Largest(law));
}

PQKX_ON_BASE_BACKENDS(HistoricNoise);

TEST_P(HistoricNoise, PeikertExchangesFollowTheirEquationsAndLaws) {
  for (const auto& [name, n, q, noise] : kPeikertSets) {
    SCOPED_TRACE(name);
    const int width = std::bit_width(static_cast<uint64_t>(q));
    const Bytes words =
        Shake(EVP_shake128(), AsBytes(width == 32 ? "pqkx bcns15 a" : "pqkx singh a"), 8 * n);
    Numbers a = Fields(words, 32, 2 * n);
    for (int64_t& x : a) x %= int64_t{1} << width;
    std::erase_if(a, [q = q](int64_t x) { return x >= q; });
    a.resize(n);

    const Exchange run(Scheme(name));
    const Numbers s = SmallValues(run.secret_key, noise, n);
    ExpectLaw(MulAdd(a, s, -1, Fields(run.public_key, width, n), q), noise);

    // The key is 1 where w is nearer to the hinted quadrant that rounds to 1: the second or third.
    Numbers key = MulAdd(Fields(run.ciphertext, width, n), s, 0, Numbers(n), q);
    const Numbers hint = Fields(run.ciphertext, 1, n, width * n / 8);
    for (int i = 0; i < n; ++i)
      key[i] = std::abs(Centre(key[i] - q * (5 - 2 * hint[i]) / 8, q)) < q / 4;
    EXPECT_EQ(Sha3(FromFields(key, 1)), run.secret);
    EXPECT_NEAR(std::ranges::count(key, 1), n / 2.0, 2.5 * std::sqrt(n));

    Numbers samples;
    for (int i = 1; i <= 20; ++i) {
      const Numbers more = SmallValues(Exchange(Scheme(name), i).secret_key, noise, n);
      samples.insert(samples.end(), more.begin(), more.end());
    }
    ExpectLaw(samples, noise);
  }
}

// Checks that c1 S + c2, given bit by bit, is the message plus noise of this root mean square.
void ExpectMessageUnderNoise(const Numbers& noisy, int64_t q, double rms, const Exchange& run) {
  Numbers message;
  double squares = 0;
  for (const int64_t x : noisy) {
    message.push_back(std::abs(Centre(x, q)) > q / 4);
    squares += std::pow(Centre(x - message.back() * (q / 2), q), 2);
  }
  EXPECT_EQ(Sha3(FromFields(message, 1)), run.secret);
  EXPECT_NEAR(std::sqrt(squares / noisy.size()) / rms, 1, 0.3);
}

TEST_P(HistoricNoise, LindnerPeikertFollowsItsEquationsAndLaws) {
  for (const auto& [name, n, noise] : kLpSets) {
    SCOPED_TRACE(name);
    const Exchange run(Scheme(name));
    const Numbers s = SmallValues(run.secret_key, noise, 128 * n);
    ExpectLaw(s, noise);
    const Numbers c = Fields(run.ciphertext, 12, n + 128);
    Numbers noisy(128);
    for (int j = 0; j < 128; ++j) noisy[j] = std::inner_product(&c[0], &c[n], &s[j * n], c[n + j]);
    double variance = 0;
    for (const auto& [x, chance] : noise) variance += chance * x * x;
    ExpectMessageUnderNoise(noisy, 4093, std::sqrt(2 * n) * variance, run);
  }
}

TEST(HistoricNoiseOnce, ULpFollowsItsEquationsAndLaws) {
  constexpr int64_t kQ = 17886865857437077;
  constexpr double kMeanProduct = 121470.0 * 33435447 / 4;
  const auto times = [](int64_t a, int64_t s) {  // For 17 bits of s.
    return ((a * (s >> 9) % kQ << 9) % kQ + a * (s & 511) % kQ) % kQ;
  };

  const Exchange plain(*FindKem("u-lp-256").value());
  Numbers s = Fields(plain.secret_key, 17, 128 * 256);
  Numbers c = Fields(plain.ciphertext, 54, 256 + 128);
  Numbers noisy(c.begin() + 256, c.end());
  for (size_t k = 0; k < s.size(); ++k) noisy[k / 256] += times(c[k % 256], s[k]);
  ExpectMessageUnderNoise(noisy, kQ, 512 * kMeanProduct, plain);
  for (int64_t& x : s) x = x * 15 / 121470 - 7;
  ExpectLaw(s, Uniform(7));

  // The ring's signs spread the noise's mean evenly from -2n to 2n mean products.
  const Exchange ring(*FindKem("ring-u-lp-256").value());
  s = Fields(ring.secret_key, 17, 256);
  c = Fields(ring.ciphertext, 54, 2 * 256);
  noisy.assign(c.begin() + 256, c.end());
  for (size_t i = 0; i < 256; ++i) {
    for (size_t j = 0; j < 256; ++j)
      noisy[(i + j) % 256] += (i + j < 256 ? 1 : -1) * times(c[i], s[j]);
  }
  ExpectMessageUnderNoise(noisy, kQ, 512 * kMeanProduct / std::sqrt(3), ring);
}

TEST_P(HistoricNoise, NtruKeysHaveTheirWeights) {
  const auto expect_weights = [](const Numbers& p, int size, int plus, int minus) {
    EXPECT_EQ(std::ranges::count(p, size), plus);
    EXPECT_EQ(std::ranges::count(p, -size), minus);
    EXPECT_EQ(std::ranges::count(p, 0), std::ssize(p) - plus - minus);
  };
  for (const auto& [name, n, bits, df, dg, d] : kNtruSets) {
    SCOPED_TRACE(name);
    const Exchange run(Scheme(name));
    Numbers f = Fields(run.secret_key, 2, n);
    for (int64_t& x : f) x = Centre(x, 4);
    expect_weights(f, 1, df, df - 1);
    expect_weights(MulAdd(Fields(run.public_key, bits, n), f, 0, f, 1 << bits, 1), 1, dg, dg);
  }
  for (const auto& [n, df1, df2, df3, dg] :
       {std::array{439, 9, 8, 5, 146}, {743, 11, 11, 15, 247}}) {
    const Exchange run(Scheme("ntru-ees-" + std::to_string(n)));
    std::vector<Numbers> factors;
    size_t start = 0;
    for (const int df : {df1, df2, df3}) {
      const Numbers places =
          Fields(run.secret_key, 16, 2 * df, std::exchange(start, start + 4 * df));
      Numbers& factor = factors.emplace_back(n);
      for (int i = 0; i < 2 * df; ++i) factor.at(places[i]) = i < df ? -1 : 1;
      expect_weights(factor, 1, df, df);
    }
    const Numbers h = Fields(run.public_key, 11, n);
    Numbers thrice_f = MulAdd(factors[0], factors[1], 1, factors[2], 2048, 1);
    for (int64_t& x : thrice_f) x *= 3;
    expect_weights(MulAdd(h, thrice_f, 1, h, 2048, 1), 3, dg, dg);
  }
}

void ForEachSetThatFails(auto visit) {
  for (const auto& set : std::span(kPeikertSets).subspan(1)) visit(set.name, set.Failures());
  for (const auto& set : kLpSets) visit(set.name, set.Failures());
  for (const auto& set : kNtruSets) visit(set.name, set.Failures());
}

TEST(FailureRates, TheCatalogStatesTheComputedOnes) {
  ForEachSetThatFails([](const char* name, double rate) {
    const std::string& stated = FindKem(name).value()->info().failure_rate;
    EXPECT_NEAR(std::stod(stated.substr(2)), std::log2(rate), 0.1) << name;
  });
}

// Runs until about `expected` exchanges should have failed, unless that takes over `most_runs`.
void ExpectComputedRates(double expected, double most_runs) {
  ForEachSetThatFails([&](const char* name, double rate) {
    if (expected / rate > most_runs) return;
    const Kem& kem = *FindKem(name).value();
    const int runs_per_key = kem.info().slow ? 50 : 1;
    NistRandom random(Bytes(48));
    int runs = 0;
    int failures = 0;
    while (runs * rate < expected) {
      const KeyPair pair = kem.Generate(random).value();
      const auto public_key = kem.ParsePublicKey(pair.public_key).value();
      const SecretBytes secret_key = pair.secret_key->Serialize();
      for (int i = 0; i < runs_per_key; ++i, ++runs) {
        const Encapsulation sent = public_key->Encapsulate(random).value();
        const auto secret = DecapsulateWith(kem, secret_key.Expose(), sent.ciphertext);
        failures += !ConstantTimeEqual(secret.value().Expose(), sent.secret.Expose());
      }
    }
    std::cout << name << ": " << failures << " of " << runs
              << " exchanges failed; computed: " << runs * rate << "\n";
    EXPECT_NEAR(failures, runs * rate, 3.5 * std::sqrt(runs * rate)) << name;
  });
}

TEST(FailureRates, TheCommonOnesAreAsComputed) { ExpectComputedRates(16, 20'000); }

// Takes minutes. Run it with --gtest_also_run_disabled_tests.
TEST(FailureRates, DISABLED_TheRareOnesAreAsComputed) { ExpectComputedRates(60, 4'000'000); }

}  // namespace
}  // namespace pqkx::test
