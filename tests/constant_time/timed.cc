// Looks for a difference in time between one fixed secret and random ones, as in
// "Dude, is my code constant time?" (Reparaz, Balasch and Verbauwhede, 2017).
//
// The two kinds come in random order, so a busy machine adds noise but favours neither. Each trial
// first finds how many samples it takes, in that noise, to catch a planted leak.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <functional>
#include <iomanip>
#include <iostream>
#include <random>

#include "pqkx/catalog.h"

namespace pqkx::test {
namespace {

constexpr double kThreshold = 5;  // Of Welch's t. Chance passes it less than once in a million.
constexpr int kRepeats = 3;       // A leak must show this many times running.
constexpr size_t kFewestSamples = 25'000;
constexpr size_t kMostSamples = 1'600'000;
constexpr size_t kMargin =
    4;  // The real code gets this many times the samples of the planted leak.
constexpr int kPlantedMultiplications = 32;

struct Trial {
  std::string name;
  Bytes fixed;
  std::function<Bytes()> other;
  // Does what is not to be timed, and returns what is.
  std::function<std::function<void()>(ByteView input)> prepare;
};

Bytes RandomBytes(size_t size) {
  Bytes bytes(size);
  SystemRandom().Fill(bytes).value();
  return bytes;
}

Trial OnRandomness(std::string name, size_t size, const auto& operation) {
  return {std::move(name), Bytes(size), [size] { return RandomBytes(size); },
          [operation](ByteView input) {
            return
                [operation, random = std::make_shared<ReplayRandom>(input)] { operation(*random); };
          }};
}

// The bytes of a secret key that are secret, and do not decide the public matrix.
Bytes SecretPart(const Kem& kem) {
  const KemSizes& sizes = kem.info().sizes;
  const bool is_ml_kem = kem.info().family == "ML-KEM";
  const SecretBytes key = kem.Generate(SystemRandom()).value().secret_key->Serialize();
  const ByteView part = key.Expose().first(key.size() - (is_ml_kem ? sizes.public_key + 64 : 0));
  return {part.begin(), part.end()};
}

std::vector<Trial> Trials(const Kem& kem) {
  const KemSizes& sizes = kem.info().sizes;
  const auto pair = std::make_shared<KeyPair>(kem.Generate(SystemRandom()).value());
  const std::shared_ptr<PublicKey> public_key = kem.ParsePublicKey(pair->public_key).value();
  const Bytes good = public_key->Encapsulate(SystemRandom()).value().ciphertext;

  std::vector<Trial> trials;
  // ML-KEM samples its public matrix from the seed, in a time that rightly varies.
  if (kem.info().family != "ML-KEM") {
    trials.push_back(OnRandomness("generation, by seed", sizes.seed,
                                  [&kem](Random& random) { kem.Generate(random).value(); }));
  }
  trials.push_back(
      OnRandomness("encapsulation, by coins", sizes.coins,
                   [public_key](Random& random) { public_key->Encapsulate(random).value(); }));
  // Parses the key each time, since an X25519 key decapsulates only once.
  const auto decapsulation = [&kem, pair](ByteView secret_part, ByteView ciphertext) {
    SecretBytes bytes = pair->secret_key->Serialize();
    std::ranges::copy(secret_part, bytes.Expose().begin());
    const std::shared_ptr<SecretKey> key = kem.ParseSecretKey(bytes.Expose()).value();
    return [key, ciphertext] { key->Decapsulate(ciphertext).value(); };
  };
  // For ML-KEM, this sets one accepted ciphertext against rejected ones.
  trials.push_back({"decapsulation, by ciphertext", good,
                    [size = good.size()] { return RandomBytes(size); },
                    [decapsulation](ByteView input) { return decapsulation({}, input); }});
  trials.push_back({"decapsulation, by key", SecretPart(kem), [&kem] { return SecretPart(kem); },
                    [decapsulation, good](ByteView input) { return decapsulation(input, good); }});
  return trials;
}

// A branch on one bit of the input, which costs about a hundred cycles.
[[gnu::noinline]] void Leak(ByteView input, ByteView fixed) {
  if (((input[1] ^ fixed[1]) & 1) == 0) return;
  uint64_t x = input[1];
  for (int i = 0; i < kPlantedMultiplications; ++i) {
    x *= x;
    asm volatile("" : "+r"(x));
  }
}

struct Sample {
  bool is_fixed;
  double ns;
};

// Inputs are made a batch ahead and copied to one place, so that neither kind is warmer in a cache.
std::vector<Sample> Measure(const Trial& trial, size_t count, bool planted) {
  using Clock = std::chrono::steady_clock;
  constexpr size_t kBatch = 500;
  const size_t size = trial.fixed.size();
  std::vector<Sample> samples;
  Bytes inputs(kBatch * size);
  Bytes input(size);
  while (samples.size() < count) {
    const Bytes kinds = RandomBytes(kBatch);
    for (size_t i = 0; i < kBatch; ++i) {
      std::ranges::copy(kinds[i] & 1 ? trial.fixed : trial.other(), &inputs[i * size]);
    }
    for (size_t i = 0; i < kBatch; ++i) {
      std::copy_n(&inputs[i * size], size, input.begin());
      const auto run = trial.prepare(input);
      const auto start = Clock::now();
      if (planted) Leak(input, trial.fixed);
      run();
      const std::chrono::duration<double, std::nano> spent = Clock::now() - start;
      samples.push_back({(kinds[i] & 1) != 0, spent.count()});
    }
    // The machine's speed drifts, so each time counts from its batch's median.
    const auto batch = std::span(samples).last(kBatch);
    std::ranges::sort(batch, {}, &Sample::ns);
    const double median = batch[kBatch / 2].ns;
    for (Sample& sample : batch) sample.ns -= median;
  }
  return samples;
}

double WelchT(std::span<const Sample> samples, double limit) {
  struct {
    double count, sum, squares;
    double Mean() const { return sum / count; }
    double VarianceOfMean() const { return (squares / count - Mean() * Mean()) / (count - 1); }
  } kinds[2] = {};
  for (const Sample& sample : samples) {
    const double ns = std::clamp(sample.ns, -limit, limit);
    auto& kind = kinds[sample.is_fixed];
    kind = {kind.count + 1, kind.sum + ns, kind.squares + ns * ns};
  }
  return (kinds[0].Mean() - kinds[1].Mean()) /
         std::sqrt(kinds[0].VarianceOfMean() + kinds[1].VarianceOfMean());
}

// Interruptions would drown a small difference, so times are clipped, at several distances.
double LargestT(std::span<const Sample> samples) {
  double largest = 0;
  for (const double ns : {30, 300, 3000})
    largest = std::max(largest, std::abs(WelchT(samples, ns)));
  return largest;
}

// Above kThreshold only if every repeat is.
double RepeatedT(const Trial& trial, size_t count, bool planted) {
  double least = INFINITY;
  for (int repeat = 0; repeat < kRepeats && least > kThreshold; ++repeat) {
    least = std::min(least, LargestT(Measure(trial, count, planted)));
  }
  return least;
}

bool Passes(const Kem& kem, const Trial& trial) {
  std::cout << kem.name() << " " << trial.name << ": " << std::flush;
  for (size_t count = kFewestSamples; count <= kMostSamples; count *= 2) {
    const double planted = RepeatedT(trial, count, true);
    if (planted <= kThreshold) continue;
    const double t = RepeatedT(trial, kMargin * count, false);
    std::cout << (t > kThreshold ? "LEAKS" : "ok") << ", t = " << t << " in " << kMargin * count
              << " samples; the planted leak gave " << planted << " in " << count << '\n';
    return t <= kThreshold;
  }
  std::cout << "the planted leak was NOT CAUGHT, so this machine is too noisy to tell\n";
  return false;
}

}  // namespace
}  // namespace pqkx::test

int main(int argc, char** argv) {
  std::vector<std::string_view> names(argv + 1, argv + argc);
  if (names.empty()) names = {"ml-kem-512", "ml-kem-768", "ml-kem-1024", "x25519"};
  const pqkx::Catalog& catalog = *pqkx::Catalog::Active().value();
  std::cout << std::fixed << std::setprecision(1) << "Timing the " << catalog.backend()
            << " back end, and no other\n";
  bool passed = true;
  for (const std::string_view name : names) {
    const pqkx::Kem& kem = *catalog.Find(name).value();
    for (const auto& trial : pqkx::test::Trials(kem)) passed &= pqkx::test::Passes(kem, trial);
  }
  return passed ? 0 : 1;
}
