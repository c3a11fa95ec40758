// Damaged keys and ciphertexts of every scheme are refused or give a secret of the right size.
#include <chrono>
#include <iostream>
#include <map>

#include "script.h"

using namespace pqkx;
using fuzz::Check;

namespace {

struct Honest {
  Bytes public_key;
  Bytes secret_key;
  Bytes ciphertext;
};

const Honest& HonestValues(const Kem& kem) {
  static std::map<const Kem*, Honest> made;
  if (!made.contains(&kem)) {
    fuzz::Script random({});
    const KeyPair pair = kem.Generate(random).value();
    const SecretBytes secret_key = pair.secret_key->Serialize();
    made[&kem] = {pair.public_key,
                  {secret_key.Expose().begin(), secret_key.Expose().end()},
                  kem.Encapsulate(pair.public_key, random)->ciphertext};
  }
  return made[&kem];
}

void TryDamaged(const Kem& kem, fuzz::Script& script) {
  const KemSizes& sizes = kem.info().sizes;
  const Honest& honest = HonestValues(kem);
  if (script.Choose(2) == 0) {
    const auto sent = kem.Encapsulate(script.Damage(script.Damage(honest.public_key)), script);
    Check(!sent || (sent->ciphertext.size() == sizes.ciphertext &&
                    sent->secret.size() == sizes.shared_secret));
  } else if (const auto key = kem.ParseSecretKey(script.Damage(honest.secret_key))) {
    const auto secret = (*key)->Decapsulate(script.Damage(script.Damage(honest.ciphertext)));
    Check(!secret || secret->size() == sizes.shared_secret);
  }
}

// Keeps slow schemes from taking nearly all of the time, and shows at exit what each one got.
class Scheduler {
 public:
  Scheduler() {
    const Catalog& catalog = *Catalog::OnEveryBackend().front();
    for (const auto kems : {catalog.kems(), catalog.hybrids()}) {
      for (const Kem* kem : kems) shares_[kem->name()] = {};
    }
  }

  ~Scheduler() {
    for (const auto& [name, share] : shares_) {
      std::cerr << share.inputs << " inputs for " << name << '\n';
    }
  }

  // Skips a scheme that has had twice its share. The first input always runs, so a finding repeats.
  bool Try(const Kem& kem, fuzz::Script& script) {
    Share& share = shares_[kem.name()];
    const auto now = Clock::now();
    if (share.time > 2 * (now - start_) / std::ssize(shares_)) return false;
    TryDamaged(kem, script);
    share.time += Clock::now() - now;
    ++share.inputs;
    return true;
  }

 private:
  using Clock = std::chrono::steady_clock;
  struct Share {
    Clock::duration time{};
    size_t inputs = 0;
  };

  Clock::time_point start_ = Clock::now();
  std::map<std::string_view, Share> shares_;
};

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const std::vector<const Catalog*> catalogs = Catalog::OnEveryBackend();
  static Scheduler scheduler;
  fuzz::Script script({data, size});
  const Catalog& catalog = *catalogs[script.Choose(catalogs.size())];
  const auto kems = script.Choose(2) == 0 ? catalog.kems() : catalog.hybrids();
  return scheduler.Try(*kems[script.Choose(kems.size())], script) ? 0 : -1;  // -1: do not keep it.
}
