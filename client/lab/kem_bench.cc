#include "lab/kem_bench.h"

#include <deque>

#include "lab/footprint.h"

namespace pqkx::lab {
namespace {

class KemTrial {
 public:
  KemTrial(const Kem& kem, std::string_view backend)
      : kem_(kem), result_{SchemeRating::Of(kem.info()), std::string(backend)} {}

  void Sample() {
    if (result_.count == 0) Prepare();
    const bool agreed = exchange_([&] { return Exchange(); });
    ++result_.count;
    result_.failures += agreed ? 0 : 1;
    if (!reused_public_key_) return;
    const auto bob =
        reused_encaps_([&] { return reused_public_key_->Encapsulate(random_).value(); });
    reused_decaps_([&] { return reused_secret_key_->Decapsulate(bob.ciphertext).value(); });
  }

  KemResult Finish() {
    result_.keygen = keygen_.timing();
    result_.encaps = encaps_.timing();
    result_.decaps = decaps_.timing();
    result_.exchange = exchange_.timing();
    if (reused_public_key_) {
      result_.reused = KemResult::Reused{reused_encaps_.timing(), reused_decaps_.timing()};
    }
    return result_;
  }

 private:
  // The time of the whole also covers wiping and freeing the keys.
  bool Exchange() {
    const auto alice = keygen_([&] { return kem_.Generate(random_).value(); });
    const auto bob = encaps_([&] { return kem_.Encapsulate(alice.public_key, random_).value(); });
    const auto secret = decaps_([&] { return alice.secret_key->Decapsulate(bob.ciphertext); });
    return secret && ConstantTimeEqual(secret->Expose(), bob.secret.Expose());
  }

  // Measures all but time, which also warms the caches.
  void Prepare() {
    const Footprint footprint = MeasureFootprint([&] {
      const KeyPair alice = kem_.Generate(random_).value();
      const Encapsulation bob = kem_.Encapsulate(alice.public_key, random_).value();
      static_cast<void>(alice.secret_key->Decapsulate(bob.ciphertext));
      result_.ciphertext_bytes = bob.ciphertext.size();
      result_.shared_secret_bytes = bob.secret.size();
    });
    result_.stack_bytes = footprint.stack_bytes;
    result_.heap_bytes = footprint.heap_bytes;
    result_.random_bytes = footprint.random_bytes;

    KeyPair keys = kem_.Generate(random_).value();
    result_.public_key_bytes = keys.public_key.size();
    result_.secret_key_bytes = keys.secret_key->Serialize().size();
    if (kem_.info().notion == Notion::kCca) {
      reused_public_key_ = kem_.ParsePublicKey(keys.public_key).value();
      reused_secret_key_ = std::move(keys.secret_key);
    }
  }

  const Kem& kem_;
  Random& random_ = SystemRandom();
  KemResult result_;
  std::unique_ptr<PublicKey> reused_public_key_;
  std::unique_ptr<SecretKey> reused_secret_key_;
  StepTimer keygen_, encaps_, decaps_, exchange_, reused_encaps_, reused_decaps_;
};

}  // namespace

std::vector<KemResult> MeasureKems(std::span<const Kem* const> kems, std::string_view backend,
                                   const Effort& effort, Progress& progress) {
  std::deque<KemTrial> trials;
  std::vector<Contestant> contestants;
  for (const Kem* kem : kems) {
    KemTrial& trial = trials.emplace_back(*kem, backend);
    contestants.push_back({kem->name(), [&trial] { trial.Sample(); }});
  }
  TakeTurns(contestants, effort, progress);

  std::vector<KemResult> results;
  results.reserve(trials.size());
  for (KemTrial& trial : trials) results.push_back(trial.Finish());
  std::erase_if(results, [](const KemResult& result) { return result.count == 0; });
  return results;
}

}  // namespace pqkx::lab
