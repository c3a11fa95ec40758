#include "lab/papers/papers.h"

#include <algorithm>

#include "lab/arith_bench.h"
#include "lab/kem_bench.h"
#include "lab/sign_bench.h"
#include "pqkx/liboqs.h"
#include "pqkx/mlwr.h"

namespace pqkx::lab {
namespace {

std::vector<Paper> AllPapers() {
  std::vector<Paper> papers = {FmmaPaper(), NtruRobustPaper(), MlwrPaper()};
  for (const Paper& table : UsabilityThesisTables()) papers.push_back(table);
  papers.push_back(PiStudyPaper());
  return papers;
}

EncryptionResult MeasureEncryption(const Kem& kem, const Effort& effort, Progress& progress) {
  const KeyPair keys = kem.Generate(SystemRandom()).value();
  const SecretBytes secret_key = keys.secret_key->Serialize();
  Bytes message(kMlwrMessageBytes);
  StepTimer encrypt;
  StepTimer decrypt;
  const auto sample = [&] {
    SystemRandom().Fill(message).value();
    const Bytes sent = encrypt(
        [&] { return MlwrEncrypt(kem.name(), keys.public_key, message, SystemRandom()).value(); });
    const SecretBytes read =
        decrypt([&] { return MlwrDecrypt(kem.name(), secret_key.Expose(), sent).value(); });
    if (!ConstantTimeEqual(read.Expose(), message)) {
      throw std::runtime_error(kem.name() + " decrypted a message wrongly; please report this");
    }
  };
  TakeTurns({{{kem.name(), sample}}}, effort, progress);
  if (decrypt.empty()) return {kem.name()};
  return {kem.name(), encrypt.timing().median, decrypt.timing().median};
}

}  // namespace

Result<Evidence> GatherEvidence(const Catalog& catalog, std::optional<int> count,
                                Progress& progress) {
  std::vector<const Kem*> kems;
  for (const Paper& paper : AllPapers()) {
    for (const std::string_view name : paper.schemes) {
      const Result<const Kem*> kem = catalog.Find(name);
      if (kem && std::ranges::count(kems, *kem) == 0) kems.push_back(*kem);
    }
  }
  Evidence evidence;
  const Effort kem_effort = kKemEffort.OrExactly(count);
  PartOfProgress kem_part(progress, 0, 0.55);
  evidence.kems = MeasureKems(kems, catalog.backend(), kem_effort, kem_part);

  PartOfProgress encryption_part(progress, 0.55, 0.55);
  for (const Kem* kem : kems) {
    if (!kem->name().starts_with("mlwr-")) continue;
    evidence.encryptions.push_back(MeasureEncryption(*kem, kem_effort, encryption_part));
  }

  PartOfProgress sign_part(progress, 0.55, 0.65);
  std::vector<std::string> signatures = SignatureNames();  // No paper timed those of liboqs.
  std::erase_if(signatures, [](const auto& name) { return name.starts_with(liboqs::kPrefix); });
  evidence.signatures = MeasureSignatures(signatures, kSignEffort.OrExactly(count), sign_part);

  PartOfProgress arith_part(progress, 0.65, 1);
  std::vector<ArithTrial> trials = PQKX_TRY(ArithTrials());
  evidence.arith =
      PQKX_TRY(MeasureArith(std::move(trials), kArithEffort.OrExactly(count), arith_part));
  evidence.backend = evidence.arith.back().backend;
  return evidence;
}

std::vector<Finding> JudgePapers(const Evidence& evidence) {
  std::vector<Finding> findings;
  for (const Paper& paper : AllPapers()) {
    Verdicts verdicts(paper.title, evidence, findings);
    paper.judge(verdicts);
  }
  return findings;
}

}  // namespace pqkx::lab
