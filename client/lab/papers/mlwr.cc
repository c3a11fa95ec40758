// Pandit and Mishra, Efficient Implementation of Post Quantum MLWR-based PKE Scheme using NTT
// (2024).
#include <algorithm>

#include "lab/arith_bench.h"
#include "lab/papers/papers.h"

namespace pqkx::lab {
namespace {

// The set that the paper recommends, and uses in every comparison.
constexpr std::string_view kRecommended = "mlwr-p3";

// Table 7.
constexpr struct {
  const char* scheme;
  double keygen_us, encrypt_us, decrypt_us;
} kMlwrTimes[] = {{"mlwr-p1", 68.965, 34.483, 24.483},
                  {"mlwr-p2", 68.966, 49.483, 34.483},
                  {"mlwr-p3", 103.488, 75, 34.483},
                  {"mlwr-p4", 206.896, 103.448, 38.483}};

// Table 10. It names only the rivals' families; the sizes are those of their weakest sets.
struct PublishedBytes {
  std::string_view scheme;
  double secret_key, public_key, ciphertext;
};
constexpr PublishedBytes kMlwrBytes = {kRecommended, 1422, 1040, 2647};
constexpr PublishedBytes kKyberBytes = {"kyber-512", 1632, 800, 736};
constexpr PublishedBytes kSaberBytes = {"lightsaber", 1568, 672, 736};
constexpr PublishedBytes kFrodoBytes = {"frodokem-640-aes", 19888, 9616, 9720};

// Those sets, and the ones in the category that the paper claims.
constexpr std::string_view kMlwrRivals[] = {"kyber-512", "kyber-1024",       "lightsaber",
                                            "firesaber", "frodokem-640-aes", "frodokem-1344-aes"};

void JudgeOwnTimes(Verdicts& verdicts) {
  const Evidence& evidence = verdicts.evidence();
  for (const auto& published : kMlwrTimes) {
    const std::string scheme = published.scheme;
    const auto found = std::ranges::find(evidence.encryptions, scheme, &EncryptionResult::scheme);
    const EncryptionResult own = found == evidence.encryptions.end() ? EncryptionResult{} : *found;
    verdicts.Time(scheme + " keygen", published.keygen_us, evidence.Of(scheme, Metric::kKeygen));
    verdicts.Time(scheme + " encryption", published.encrypt_us, own.encrypt_us);
    verdicts.Time(scheme + " decryption", published.decrypt_us, own.decrypt_us);
  }
}

// Table 9, by its times. It has one row for Karatsuba and Toom-Cook together.
void JudgeNtt(Verdicts& verdicts) {
  const Evidence& evidence = verdicts.evidence();
  const auto time = [&](std::string_view method) {
    return evidence.ArithUs(PolynomialExperiment(256, 8380417), method, evidence.backend);
  };
  for (const auto& [method, us] : {std::pair{arith::kToomCook, 1379.0},
                                   {arith::kKaratsuba, 1379},
                                   {arith::kSchoolbook, 250138}}) {
    verdicts.Ratio("NTT against " + std::string(method), us / 793, time(arith::kNtt), time(method));
  }
}

void JudgeSizes(Verdicts& verdicts) {
  using enum Metric;
  const auto size = [&](Metric metric, double published, const char* detail) {
    verdicts.Size("mlwr-p3 " + Name(metric), published,
                  verdicts.evidence().Of(kRecommended, metric), detail);
  };
  size(kPublicKey, kMlwrBytes.public_key, "1024 values modulo 4159 need 1539");
  size(kSecretKey, kMlwrBytes.secret_key, "a KEM's, holding the public key");
  size(kCiphertext, kMlwrBytes.ciphertext, "");
  for (const PublishedBytes& rival : {kKyberBytes, kSaberBytes, kFrodoBytes}) {
    verdicts.Compare(kRecommended, rival.scheme, kSecretKey,
                     rival.secret_key / kMlwrBytes.secret_key);
  }
  const PublishedBytes& frodo = kFrodoBytes;
  verdicts.Compare(kRecommended, frodo.scheme, kPublicKey,
                   frodo.public_key / kMlwrBytes.public_key);
  verdicts.Compare(kRecommended, frodo.scheme, kCiphertext,
                   frodo.ciphertext / kMlwrBytes.ciphertext);
}

// Section 6.2 gives no figures: encryption is as fast as Saber's, and all else is faster.
// Here each side is a KEM, so each decapsulation also encrypts.
void JudgeRivalTimes(Verdicts& verdicts) {
  for (const std::string_view rival : kMlwrRivals) {
    const Figure encaps = rival.ends_with("saber") ? Figure(1) : std::nullopt;
    verdicts.Compare(kRecommended, rival, Metric::kEncaps, encaps);
    verdicts.Compare(kRecommended, rival, Metric::kDecaps, std::nullopt);
  }
}

void JudgeMlwr(Verdicts& verdicts) {
  JudgeOwnTimes(verdicts);
  JudgeNtt(verdicts);
  JudgeSizes(verdicts);
  JudgeRivalTimes(verdicts);
}

}  // namespace

Paper MlwrPaper() {
  Paper paper{"MLWR, with mlwr-p3 against its rivals (Pandit and Mishra, 2024)",
              {std::begin(kMlwrRivals), std::end(kMlwrRivals)},
              JudgeMlwr};
  for (const auto& published : kMlwrTimes) paper.schemes.emplace_back(published.scheme);
  return paper;
}

}  // namespace pqkx::lab
