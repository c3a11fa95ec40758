#include "lab/sign_bench.h"

#include <openssl/ec.h>
#include <openssl/rsa.h>

#include <algorithm>
#include <stdexcept>

#include "pqkx/random.h"
#include "pqkx/text.h"
#include "schemes/historic/bliss.h"
#include "schemes/liboqs/schemes.h"
#include "schemes/openssl/library.h"

namespace pqkx::lab {
namespace {

// Holds one key, and the last signature that it made. Each step returns whether it succeeded.
class SigningKey {
 public:
  virtual ~SigningKey() = default;
  virtual bool Generate() = 0;
  virtual bool Sign(ByteView message) = 0;
  virtual bool Verify(ByteView message) const = 0;
};

// Signs SHA-256 of the message; for RSA, with the padding of PKCS #1 v1.5.
class OpenSslSigningKey final : public SigningKey {
 public:
  explicit OpenSslSigningKey(std::function<EVP_PKEY*()> generate)
      : generate_(std::move(generate)) {}

  bool Generate() override {
    key_.reset(generate_());
    return key_ != nullptr;
  }

  bool Sign(ByteView message) override {
    const Context context(EVP_MD_CTX_new());
    size_ = signature_.size();
    return EVP_DigestSignInit(context.get(), nullptr, EVP_sha256(), nullptr, key_.get()) == 1 &&
           EVP_DigestSign(context.get(), signature_.data(), &size_, message.data(),
                          message.size()) == 1;
  }

  bool Verify(ByteView message) const override {
    const Context context(EVP_MD_CTX_new());
    return EVP_DigestVerifyInit(context.get(), nullptr, EVP_sha256(), nullptr, key_.get()) == 1 &&
           EVP_DigestVerify(context.get(), signature_.data(), size_, message.data(),
                            message.size()) == 1;
  }

 private:
  using Context = std::unique_ptr<EVP_MD_CTX, openssl::Deleter<EVP_MD_CTX_free>>;

  std::function<EVP_PKEY*()> generate_;
  openssl::Key key_;
  std::array<uint8_t, 512> signature_{};
  size_t size_ = 0;
};

#ifdef PQKX_HISTORIC
class BlissSigningKey final : public SigningKey {
 public:
  bool Generate() override {
    key_ = bliss::Generate(FreshSeed());
    return true;
  }
  bool Sign(ByteView message) override {
    signature_ = bliss::Sign(key_, message, FreshSeed());
    return true;
  }
  bool Verify(ByteView message) const override {
    return bliss::Verify(key_.public_key, message, signature_);
  }

 private:
  static bliss::Seed FreshSeed() {
    bliss::Seed seed;
    SystemRandom().Fill(seed).value();
    return seed;
  }

  bliss::SecretKey key_{};
  bliss::Signature signature_{};
};
#endif

class LiboqsSigningKey final : public SigningKey {
 public:
  explicit LiboqsSigningKey(liboqs::SignatureScheme scheme) : scheme_(std::move(scheme)) {}

  bool Generate() override {
    public_key_.resize(scheme_.public_key_bytes);  // Megabytes for some, so not until it is used.
    secret_key_.resize(scheme_.secret_key_bytes);
    return scheme_.generate(public_key_.data(), secret_key_.data());
  }
  bool Sign(ByteView message) override {
    return scheme_.sign(signature_, message, secret_key_.data());
  }
  bool Verify(ByteView message) const override {
    return scheme_.verify(signature_, message, public_key_.data());
  }

 private:
  liboqs::SignatureScheme scheme_;
  Bytes public_key_, secret_key_, signature_;  // The key signs only random bytes.
};

class SignTrial {
 public:
  SignTrial(std::string scheme, std::unique_ptr<SigningKey> key, int public_key_bytes,
            int signature_bytes)
      : key_(std::move(key)),
        result_{.scheme = std::move(scheme),
                .public_key_bytes = public_key_bytes,
                .signature_bytes = signature_bytes} {}

  explicit SignTrial(const liboqs::SignatureScheme& scheme)
      : SignTrial(scheme.name, std::make_unique<LiboqsSigningKey>(scheme), scheme.public_key_bytes,
                  scheme.signature_bytes) {
    result_.nist_category = scheme.nist_category;
    result_.superseded_by = scheme.superseded_by;
  }

  const std::string& scheme() const { return result_.scheme; }

  // An RSA key takes as long as hundreds of signatures, so keys get only half of the time.
  void Sample() {
    if (lead_of_keys_ <= Clock::duration{}) {
      const Clock::time_point start = Clock::now();
      Require(keygen_([&] { return key_->Generate(); }), "make a key");
      lead_of_keys_ += Clock::now() - start;
      ++result_.keys;
    }
    Bytes message(64);
    SystemRandom().Fill(message).value();
    const Clock::time_point start = Clock::now();
    Require(sign_([&] { return key_->Sign(message); }), "sign");
    Require(verify_([&] { return key_->Verify(message); }), "verify its own signature");
    lead_of_keys_ -= Clock::now() - start;
    if (result_.count++ > 0) return;
    message[0] ^= 1;
    Require(!key_->Verify(message), "refuse an altered message");
  }

  void AddTo(std::vector<SignResult>& results) {
    if (result_.count == 0) return;
    result_.keygen = keygen_.timing();
    result_.sign = sign_.timing();
    result_.verify = verify_.timing();
    results.push_back(result_);
  }

 private:
  void Require(bool succeeded, const char* step) const {
    if (!succeeded)
      throw std::runtime_error(scheme() + " failed to " + step + "; please report this");
  }

  std::unique_ptr<SigningKey> key_;
  SignResult result_;
  StepTimer keygen_, sign_, verify_;
  Clock::duration lead_of_keys_{};
};

// Sizes are of the bare numbers, without DER's framing.
std::vector<SignTrial> SignTrials() {
  std::vector<SignTrial> trials;
#ifdef PQKX_HISTORIC
  trials.emplace_back("bliss-i", std::make_unique<BlissSigningKey>(), bliss::kPublicKeyBytes,
                      bliss::kSignatureBytes);
#endif
  for (const int bits : {1024, 2048, 3072}) {
    trials.emplace_back("rsa-" + std::to_string(bits),
                        std::make_unique<OpenSslSigningKey>([bits] { return EVP_RSA_gen(bits); }),
                        bits / 8, bits / 8);
  }
  for (const int bits : {256, 384, 521}) {
    const std::string curve = "P-" + std::to_string(bits);
    const int bytes = (bits + 7) / 8;
    trials.emplace_back(
        "ecdsa-p" + std::to_string(bits),
        std::make_unique<OpenSslSigningKey>([curve] { return EVP_EC_gen(curve.c_str()); }),
        1 + 2 * bytes, 2 * bytes);
  }
  for (const auto& scheme : liboqs::SignatureSchemes()) trials.emplace_back(scheme);
  return trials;
}

Error UnknownSignature(std::string_view word, const std::vector<std::string>& names) {
  std::string advice;
  for (const std::string& name : names) advice += (advice.empty() ? "there are " : ", ") + name;
  if (!liboqs::Version()) {
    advice.append(". Falcon, ML-DSA and others are oqs:NAME, but ").append(liboqs::kHowToGet);
  }
  return Error(Reason::kNotFound, "unknown signature ", Quoted(word), "; ", advice);
}

}  // namespace

std::vector<std::string> SignatureNames() {
  std::vector<std::string> names;
  for (const SignTrial& trial : SignTrials()) names.push_back(trial.scheme());
  return names;
}

Result<std::vector<std::string>> FindSignatures(std::span<const std::string> words) {
  const std::vector<std::string> names = SignatureNames();
  if (words.empty()) return UnknownSignature("", names);
  std::vector<std::string> found;
  for (const std::string& word : words) {
    const std::string bare = BareName(word);
    const bool is_whole = std::ranges::count(names, bare, BareName) > 0;
    const size_t before = found.size();
    std::ranges::copy_if(names, std::back_inserter(found), [&](const std::string& name) {
      const std::string other = BareName(name);
      return bare == "all" || (is_whole ? other == bare : other.starts_with(bare));
    });
    if (bare.empty() || found.size() == before) return UnknownSignature(word, names);
  }
  return found;
}

std::vector<SignResult> MeasureSignatures(std::span<const std::string> names, const Effort& effort,
                                          Progress& progress) {
  std::vector<SignTrial> trials = SignTrials();
  std::erase_if(trials,
                [&](auto& trial) { return std::ranges::count(names, trial.scheme()) == 0; });
  std::vector<Contestant> contestants;
  contestants.reserve(trials.size());
  for (SignTrial& trial : trials)
    contestants.push_back({trial.scheme(), [&trial] { trial.Sample(); }});
  TakeTurns(contestants, effort, progress);
  std::vector<SignResult> results;
  for (SignTrial& trial : trials) trial.AddTo(results);
  return results;
}

}  // namespace pqkx::lab
