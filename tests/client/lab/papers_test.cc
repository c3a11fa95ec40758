#include "lab/papers/papers.h"

#include <gmock/gmock.h>

namespace pqkx::lab {
namespace {

std::string RatioVerdict(Figure published, double measured) {
  const Evidence none;
  std::vector<Finding> findings;
  Verdicts("paper", none, findings).Ratio("claim", published, 10, 10 * measured);
  return findings.at(0).verdict;
}

Finding FindingOn(const Evidence& evidence, std::string_view claim) {
  for (const Finding& finding : JudgePapers(evidence)) {
    if (finding.claim == claim) return finding;
  }
  return {.verdict = "no such claim"};
}

TEST(Verdicts, ALeadHoldsOnlyIfNineTenthsOfItIsFound) {
  EXPECT_EQ(RatioVerdict(2, 3), kHolds);
  EXPECT_EQ(RatioVerdict(2, 1.91), kHolds);
  EXPECT_EQ(RatioVerdict(2, 1.89), kHoldsInPart);
  EXPECT_EQ(RatioVerdict(1.2, 1.1), kHoldsInPart);
  EXPECT_EQ(RatioVerdict(2, 1.04), kFails);
  EXPECT_EQ(RatioVerdict(93, 0.5), kFails);
}

TEST(Verdicts, AnAdmittedTieOrDeficitHoldsUnlessItIsWorse) {
  EXPECT_EQ(RatioVerdict(1.02, 0.95), kHolds);
  EXPECT_EQ(RatioVerdict(1, 0.8), kFails);
  EXPECT_EQ(RatioVerdict(0.37, 0.5), kHolds);
}

TEST(Verdicts, AClaimWithNoFigureNeedsALead) {
  EXPECT_EQ(RatioVerdict(std::nullopt, 1.1), kHolds);
  EXPECT_EQ(RatioVerdict(std::nullopt, 1), kFails);
}

TEST(Papers, WithoutEvidenceNothingIsJudged) {
  const std::vector<Finding> findings = JudgePapers({});
  EXPECT_GT(findings.size(), 40);
  for (const Finding& finding : findings) EXPECT_EQ(finding.verdict, kNotMeasured) << finding.claim;
}

TEST(Papers, VerdictsFollowTheEvidence) {
  Evidence evidence{.kems = {{{"ntru-robust-1024"}}, {{"ntru-hps-4096-821"}}, {{"mlwr-p3"}}}};
  evidence.kems[0].exchange.median = 10;
  evidence.kems[1].exchange.median = 200;
  evidence.kems[2].keygen.median = 104;
  evidence.kems[2].public_key_bytes = 1696;
  const std::string headline = "exchange speed against ntru-hps-4096-821";
  EXPECT_NEAR(FindingOn(evidence, headline).published.value(), 93, 0.5);
  EXPECT_EQ(FindingOn(evidence, headline).measured, 20);
  EXPECT_EQ(FindingOn(evidence, headline).verdict, kHoldsInPart);
  EXPECT_EQ(FindingOn(evidence, "mlwr-p3 keygen").verdict, kSlowerHere);
  EXPECT_EQ(FindingOn(evidence, "mlwr-p3 public key").verdict, kFails);

  evidence.kems[1].exchange.median = 900;
  evidence.kems[2].keygen.median = 103;
  EXPECT_EQ(FindingOn(evidence, headline).verdict, kHolds);
  EXPECT_EQ(FindingOn(evidence, "mlwr-p3 keygen").verdict, kHolds);
}

TEST(Papers, EverySizeThatDiffersFromAStudysIsExplained) {
  Evidence evidence;
  for (const Kem* kem : Catalog::Active().value()->kems()) {
    KemResult& row = evidence.kems.emplace_back(KemResult{{kem->name()}});
    row.public_key_bytes = kem->info().sizes.public_key;
    row.secret_key_bytes = kem->info().sizes.secret_key;
    row.ciphertext_bytes = kem->info().sizes.ciphertext;
  }
  for (const Finding& finding : JudgePapers(evidence)) {
    if (finding.verdict != "smaller here" && finding.verdict != "larger here") continue;
    EXPECT_THAT(finding.detail, testing::HasSubstr(" ")) << finding.claim;  // More than a name.
  }
  EXPECT_EQ(FindingOn(evidence, "ECDH: to Bob").verdict, "larger here");
  EXPECT_EQ(FindingOn(evidence, "RSA: to Bob").verdict, "smaller here");
  EXPECT_EQ(FindingOn(evidence, "RSA: to Alice").verdict, "the same");
  if (!FindKem("sidh-p751-compressed")) return;  // Built without the historic schemes.
  EXPECT_EQ(FindingOn(evidence, "CLN16 (comp): to Bob").verdict, "the same");
  EXPECT_EQ(FindingOn(evidence, "CLN16 (comp): to Alice").verdict, "the same");
}

}  // namespace
}  // namespace pqkx::lab
