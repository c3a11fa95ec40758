#include "pqkx/mlwr.h"
#include "support/kems.h"

namespace pqkx::test {
namespace {

using testing::HasSubstr;

PQKX_ON_BASE_BACKENDS(PaperSchemes);

const std::string kPaperSchemes[] = {"rlwe-fmma-1024", "ntru-robust-1024", "ntru-robust-2048",
                                     "mlwr-p1",        "mlwr-p2",          "mlwr-p3",
                                     "mlwr-p4"};

std::vector<Record> PaperRecords(const std::string& name, const std::string& list) {
  return ReadJsonRecords(kOwnVectors / "paper-schemes" / (name + ".json"), list);
}

TEST_P(PaperSchemes, MatchTheirVectorsTamperedOrNot) {
  for (const std::string& name : kPaperSchemes) {
    const auto cases = PaperRecords(name, "/cases");
    ASSERT_EQ(cases.size(), 4U);
    for (const Record& c : cases) {
      SCOPED_TRACE(name + ": " + c.Text("note"));
      ExpectKnownAnswer(Scheme(name), {c.Hex("seed"), c.Hex("coins"), c.Hex("pk"), c.Hex("sk"),
                                       c.Hex("ct"), c.Hex("ss")});
      EXPECT_EQ(Hex(DecapsulateWith(Scheme(name), c.Hex("sk"), c.Hex("tampered_ct")).value()),
                c.Text("tampered_ss"));
    }
  }
}

TEST_P(PaperSchemes, RefuseWhatTheirDecodersMust) {
  for (const std::string& name : kPaperSchemes) {
    const auto refused = PaperRecords(name, "/refused");
    ASSERT_FALSE(refused.empty());
    for (const Record& bad : refused) {
      SCOPED_TRACE(name + ": " + bad.Text("note"));
      Record c = PaperRecords(name, "/cases")[0];
      const std::string& field = bad.Text("field");
      c.fields[field] = bad.Text("value");
      const std::string refusal =
          field == "pk" ? Refusal(Scheme(name).Encapsulate(c.Hex("pk"), SystemRandom()))
                        : Refusal(DecapsulateWith(Scheme(name), c.Hex("sk"), c.Hex("ct")));
      EXPECT_THAT(refusal, HasSubstr(field == "pk"   ? "public key is not valid"
                                     : field == "sk" ? "secret key is not valid"
                                                     : "ciphertext is not valid"));
    }
  }
}

TEST(MlwrEncryption, IsTheOneInsideTheKem) {
  for (const std::string name : {"mlwr-p1", "mlwr-p2", "mlwr-p3", "mlwr-p4"}) {
    const Record c = PaperRecords(name, "/cases")[0];
    const Record steps = PaperRecords(name, "/intermediate")[1];
    ReplayRandom sigma(steps.Hex("sigma"));
    EXPECT_EQ(MlwrEncrypt(name, c.Hex("pk"), c.Hex("coins"), sigma).value(), c.Hex("ct"));
    EXPECT_EQ(Hex(MlwrDecrypt(name, c.Hex("sk"), c.Hex("ct")).value()), c.Text("coins"));
  }
}

TEST(MlwrEncryption, IsRandomisedAndChecksItsInput) {
  const Record c = PaperRecords("mlwr-p3", "/cases")[0];
  const auto encrypt = [&](std::string_view name, size_t size) {
    return MlwrEncrypt(name, c.Hex("pk"), Bytes(size, 7), SystemRandom());
  };
  EXPECT_NE(encrypt("mlwr-p3", 32).value(), encrypt("MLWR-P3", 32).value());
  EXPECT_THAT(Refusal(encrypt("mlwr-p3", 31)), HasSubstr("message is 31 bytes"));
  EXPECT_THAT(Refusal(encrypt("mlwr-p2", 32)), HasSubstr("public key is 1696 bytes"));
  EXPECT_EQ(encrypt("ml-kem-768", 32).error().reason(), Reason::kNotFound);
}

}  // namespace
}  // namespace pqkx::test
