#include <gmock/gmock.h>

#include <array>

#include "pqkx/catalog.h"
#include "pqkx/config/scheme_list.h"
#include "pqkx/config/settings.h"
#include "pqkx/text.h"

namespace pqkx::config {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

std::string Advice(std::string_view name) { return FindKem(name).error().message(); }

// The names of the chosen schemes, or the error. No tier holds ml-kem-512.
std::string Chosen(std::string_view list) {
  const std::array among{*FindKem("x-wing"), *FindKem("ml-kem-512"), *FindKem("ml-kem-768"),
                         *FindKem("mlwr-p3"), *FindKem("rsa-3072")};
  const auto chosen =
      ChooseSchemes(list, among, [](const Kem& kem) { return kem.name() != "ml-kem-512"; });
  if (!chosen) return chosen.error().message();
  std::string names;
  for (const Kem* kem : *chosen) names += kem->name() + " ";
  return names;
}

TEST(SchemeName, MayBeSpelledAsOtherProgramsSpellIt) {
  EXPECT_THAT(SchemeListWords("MLKEM768, ML_KEM_768 xwing\tKyber768,,X25519+MLKEM512 Standard\r\n"),
              ElementsAre("ml-kem-768", "ml-kem-768", "x-wing", "kyber-768", "x25519+ml-kem-512",
                          "standard"));
}

TEST(SchemeName, IsNeverAmbiguousWithoutItsHyphens) {
  const Catalog& catalog = *Catalog::Active().value();
  for (const auto kems : {catalog.kems(), catalog.hybrids()}) {
    for (const Kem* kem : kems) EXPECT_EQ(catalog.Find(BareName(kem->name())).value(), kem);
  }
}

TEST(SchemeName, AnUnknownOneGetsANearSpellingOrItsFamilyOrNothing) {
  EXPECT_THAT(Advice("ml-kem-786"), HasSubstr("did you mean 'ml-kem-768'?"));
  EXPECT_THAT(Advice("mlkem"), HasSubstr("mean 'ml-kem-512' or 'ml-kem-768' or 'ml-kem-1024'?"));
  for (const char* name : {"sntrup761", "HQC-128", "bike-l1", "ml-dsa-65", "x448", "", "768"}) {
    EXPECT_THAT(Advice(name), Not(HasSubstr("did you mean")));
  }
  EXPECT_FALSE(FindKem("X25519MLKEM768"));  // TLS's hybrid, which is not ours.
}

TEST(Suggestion, IsANearSpellingOrNothing) {
  constexpr std::array<std::string_view, 5> kNames{"s01", "hub", "--help", "handshake", "b"};
  EXPECT_EQ(Suggestion("hbu", kNames), "; did you mean 'hub'?");
  EXPECT_EQ(Suggestion("HELP", kNames), "; did you mean '--help'?");
  EXPECT_EQ(Suggestion("hnadshak", kNames), "; did you mean 'handshake'?");
  for (const char* word : {"nope", "a", "", "hand"}) EXPECT_EQ(Suggestion(word, kNames), "");
}

TEST(SchemeList, ChoosesByTierOrByName) {
  EXPECT_EQ(Chosen(Settings().allow), "x-wing ml-kem-768 mlwr-p3 ");
  EXPECT_EQ(Chosen("standard research"), Chosen(Settings().allow));
  EXPECT_THAT(Chosen(""), HasSubstr("allows no scheme"));
  EXPECT_EQ(Chosen("insecure, MLKEM512"), "ml-kem-512 rsa-3072 ");
  EXPECT_EQ(Chosen("all"), "x-wing ml-kem-512 ml-kem-768 mlwr-p3 rsa-3072 ");
  EXPECT_THAT(Chosen("standrad"), HasSubstr("did you mean 'standard'?"));
  EXPECT_THAT(Chosen("saber"), HasSubstr("cannot allow 'saber'"));
  EXPECT_THAT(Chosen(" , "), HasSubstr("allows no scheme"));
}

}  // namespace
}  // namespace pqkx::config
