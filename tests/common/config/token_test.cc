#include "pqkx/config/token.h"

#include <gmock/gmock.h>

namespace pqkx::config {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

class TokenTest : public testing::Test {
 protected:
  std::string TextOf(const Peer& hub, uint8_t secret = 0xa7) const {
    return std::string(AsText(TokenText({SecretBytes(Bytes(16, secret)), hub}).Expose()));
  }

  // "ok" if it is the token.
  std::string Verdict(const std::string& text) const {
    const auto token = ParseToken(AsBytes(text));
    if (!token) return token.error().message();
    return token->hub == hub_ && ConstantTimeEqual(token->secret.Expose(), Bytes(16, 0xa7))
               ? "ok"
               : "another";
  }

  std::string Broken(size_t width, const std::string& separator) const {
    std::string text;
    for (size_t at = 0; at < text_.size(); at += width) text += text_.substr(at, width) + separator;
    return text;
  }

  Peer hub_{
      .name = "hub", .fingerprint = {{1, 2, 3}}, .endpoints = {{"hub.example"}}, .rotate = 120s};
  const std::string text_ = TextOf(hub_);
};

TEST_F(TokenTest, CarriesEverySettingOfThePair) {
  EXPECT_EQ(Verdict(text_), "ok");
  hub_.endpoints.push_back({"fd23::2", 9000});
  hub_.scheme = "ml-kem-768";
  hub_.keepalive = kKeepaliveOff;
  hub_.instant = true;
  hub_.claim_window = 1h;
  hub_.next_fingerprint = Fingerprint{{9}};
  EXPECT_EQ(Verdict(TextOf(hub_)), "ok");
}

TEST_F(TokenTest, SurvivesMailEditorsAndSpreadsheets) {
  std::string capitals = text_;
  std::ranges::transform(capitals, capitals.begin(), toupper);
  for (const std::string& text :
       {"\xef\xbb\xbf" + text_ + "\r\n", capitals, Broken(72, "\r\n"), Broken(60, "\n> > "),
        Broken(75, "=\r\n"), Broken(40, "-\n"), Broken(50, "\xe2\x80\x8b"),
        "\xff\xfe" + Broken(1, std::string(1, '\0')),
        "Dear Ada,\nuse this pqkx1-token:\n\n" + text_ + "\nBest, Bea",
        R"({"token":")" + text_ + "\"}", text_ + "\n" + text_}) {
    EXPECT_EQ(Verdict(text), "ok") << text;
  }
}

TEST_F(TokenTest, OneThatIsCutShortSaysSo) {
  for (size_t size = kTokenStart.size(); size < text_.size(); ++size) {
    EXPECT_THAT(Verdict(text_.substr(0, size) + "\n"), HasSubstr("cut short")) << size;
  }
  EXPECT_THAT(Verdict(text_.substr(3)), HasSubstr("there is no token"));
  EXPECT_THAT(Verdict(""), HasSubstr("there is no token"));
}

TEST_F(TokenTest, AnyWrongDigitIsNoticedAndNotQuoted) {
  for (size_t at = kTokenStart.size(); at < text_.size(); ++at) {
    std::string text = text_;
    text[at] = text[at] == '0' ? '1' : '0';
    EXPECT_THAT(Verdict(text), testing::AnyOf(HasSubstr("damaged"), HasSubstr("cut short"))) << at;
    EXPECT_THAT(Verdict(text), testing::Not(HasSubstr("a7a7")));
  }
}

TEST_F(TokenTest, TwoDifferentOnesAreAmbiguous) {
  EXPECT_THAT(Verdict(text_ + "\n" + TextOf(hub_, 1)), HasSubstr("two different tokens"));
}

TEST_F(TokenTest, IsRecognisedInAnArgument) {
  EXPECT_TRUE(ShowsToken("--token-file=" + text_));
  EXPECT_FALSE(ShowsToken("pqkx1-abc.token"));
}

}  // namespace
}  // namespace pqkx::config
