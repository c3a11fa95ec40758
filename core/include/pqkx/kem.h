// A key-encapsulation mechanism. Get one from the Catalog.
//
//   KeyPair alice = kem.Generate(SystemRandom()).value();
//   Encapsulation bob = kem.Encapsulate(alice.public_key, SystemRandom()).value();
//   SecretBytes secret = alice.secret_key->Decapsulate(bob.ciphertext).value();  // == bob.secret
//
// Any thread may call any const function here.
#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "pqkx/bytes.h"
#include "pqkx/random.h"
#include "pqkx/result.h"
#include "pqkx/secret.h"

namespace pqkx {

enum class Tier {
  kStandard,  // Fit for everything.
  kResearch,  // Not standardised, and no practical break is known.
  kInsecure,  // Broken, classical only, or estimated below 100 bits: for measurement only.
};

enum class Notion {
  kCpa,  // A secret key may decapsulate only once.
  kCca,  // A secret key may be reused.
};

std::string_view Name(Tier tier);      // "standard", "research" or "insecure"
std::string_view Name(Notion notion);  // "IND-CPA" or "IND-CCA"

struct KemSizes {
  size_t public_key;
  size_t secret_key;
  size_t ciphertext;
  size_t shared_secret;
  size_t seed;   // Random bytes that Generate draws; 0 if it cannot be replayed.
  size_t coins;  // Random bytes that Encapsulate draws; 0 if it cannot be replayed.
};

struct KemInfo {
  std::string name;
  std::string family;
  Tier tier;
  Notion notion;
  std::string claimed_security;  // As its authors put it.
  int classical_bits;            // Computed or cited; core-SVP for a lattice scheme.
  int quantum_bits;              // 0 if a quantum computer breaks it.
  std::string failure_rate;      // Of an honest exchange, such as "2^-164" or "0".
  std::string source;
  bool slow = false;  // A step takes many network round trips' worth: keep it off an I/O thread.
  KemSizes sizes{};
};

struct Encapsulation {
  Bytes ciphertext;
  SecretBytes secret;
};

// Internal. The handshake adds its steps to one, so that they share work. An `out` is complete only
// when the batch has run.
class KemBatch;

// A checked key, with whatever can be computed ahead of its use.
class PublicKey {
 public:
  virtual ~PublicKey() = default;
  virtual Result<Encapsulation> Encapsulate(Random& random) const = 0;
  virtual Status EncapsulateIn(KemBatch& batch, Random& random, Encapsulation& out) const;
};

class SecretKey {
 public:
  virtual ~SecretKey() = default;

  // A damaged ciphertext of the right form gives another secret, not an error.
  // An IND-CPA key refuses a second call, since chosen ciphertexts would reveal it.
  Result<SecretBytes> Decapsulate(ByteView ciphertext) const;

  // The scheme's standard encoding.
  virtual SecretBytes Serialize() const = 0;

 protected:
  explicit SecretKey(const KemInfo& info) : info_(info) {}
  const KemInfo& info() const { return info_; }

 private:
  virtual Result<SecretBytes> DecapsulateSized(ByteView ciphertext) const = 0;

  const KemInfo& info_;
  mutable std::atomic<bool> used_ = false;
};

struct KeyPair {
  Bytes public_key;
  std::unique_ptr<SecretKey> secret_key;
};

// A Kem outlives its keys. The functions named `...Sized` get input of the right length.
class Kem {
 public:
  virtual ~Kem() = default;

  const KemInfo& info() const { return info_; }
  const std::string& name() const { return info_.name; }

  virtual Result<KeyPair> Generate(Random& random) const = 0;
  virtual Status GenerateIn(KemBatch& batch, Random& random, KeyPair& out) const;
  Result<std::unique_ptr<PublicKey>> ParsePublicKey(ByteView bytes) const;
  Result<std::unique_ptr<SecretKey>> ParseSecretKey(ByteView bytes) const;

  // Parses the key and uses it once.
  Result<Encapsulation> Encapsulate(ByteView public_key, Random& random) const;

 protected:
  explicit Kem(KemInfo info) : info_(std::move(info)) {}

 private:
  virtual Result<std::unique_ptr<PublicKey>> ParsePublicKeySized(ByteView bytes) const = 0;
  virtual Result<std::unique_ptr<SecretKey>> ParseSecretKeySized(ByteView bytes) const = 0;

  KemInfo info_;
};

}  // namespace pqkx
