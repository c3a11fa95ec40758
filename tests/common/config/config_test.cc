#include <gmock/gmock.h>

#include "pqkx/config/duration.h"
#include "pqkx/config/files.h"
#include "pqkx/config/identity_file.h"
#include "pqkx/config/peer_store.h"
#include "pqkx/config/settings.h"

namespace pqkx::config {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

// Every later release must read these files as this one does.
const Paths kVersion1{"tests/fixtures/v1"};

const std::string kFingerprintLine = "fingerprint = \"" + std::string(64, 'a') + "\"\n";

std::string TextOf(const std::filesystem::path& path) {
  return std::string(AsText(ReadFile(path, 4096)->Expose()));
}

std::string Replaced(std::string text, std::string_view from, std::string_view to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
  return text;
}

template <typename T>
std::string Refusal(const Result<T>& result) {
  return result ? "accepted" : result.error().message();
}

std::string PeerRefusal(const std::string& toml) { return Refusal(ParsePeer(toml, "p.toml")); }
std::string SettingsRefusal(const std::string& toml) {
  return Refusal(ParseSettings(toml, "s.toml"));
}

// The same text as editors on other systems save it.
std::vector<std::string> AsPeopleSaveIt(const std::string& text) {
  return {Replaced(text, "\n", "\r\n"),
          "\xef\xbb\xbf" + text,
          "\xef\xbb\xbf" + Replaced(text, "\n", "\r\n"),
          text.substr(0, text.size() - 1),
          Replaced(text, "\n", " \t\n"),
          "# A note\n\n" + text + "\n\n"};
}

TEST(Version1, SettingsAreRead) {
  const Settings expected{.listen = client::Address{"0.0.0.0", 7000},
                          .metrics = client::Address{"127.0.0.1", 7001},
                          .allow = "standard,mlwr-p3",
                          .log_level = "warn",
                          .limits = {.connections = 11,
                                     .streams = 12,
                                     .streams_per_connection = 13,
                                     .attempts = 14,
                                     .step_seconds = 15,
                                     .idle_seconds = 16,
                                     .connection_age_seconds = 17,
                                     .keys_per_peer = 18,
                                     .key_lifetime_seconds = 19,
                                     .buffer_mib = 20,
                                     .message_bytes = 21000,
                                     .memory_mib = 22}};
  EXPECT_EQ(LoadSettings(kVersion1).value(), expected);
  for (const std::string& text : AsPeopleSaveIt(TextOf(kVersion1.settings()))) {
    EXPECT_EQ(ParseSettings(text, "s.toml").value(), expected);
  }
}

TEST(Version1, PeersAreReadAndWrittenBackTheSame) {
  const PeersByName listed = ListPeers(kVersion1, std::nullopt)->peers;
  ASSERT_EQ(listed.size(), 2);
  const std::vector peers{listed.at("hub"), listed.at("sensor")};
  EXPECT_EQ(peers[0].name, "hub");
  EXPECT_EQ(peers[0].fingerprint.bytes[1], 0x11);
  EXPECT_EQ(peers[0].EndpointText(), "localhost:7448");
  EXPECT_EQ(peers[0].scheme, "ml-kem-768");
  EXPECT_EQ(peers[0].rotate, 120s);
  EXPECT_EQ(peers[0].wireguard->interface, "wg0");
  EXPECT_FALSE(!peers[1].endpoints.empty() || peers[1].rotate || peers[1].wireguard);
  for (const Peer& peer : peers) {
    const auto path = kVersion1.peers() / (peer.name + ".toml");
    EXPECT_EQ(PeerText(peer), TextOf(path));
    for (const std::string& text : AsPeopleSaveIt(TextOf(path))) {
      EXPECT_EQ(ParsePeer(text, path).value(), peer);
    }
  }
}

// The seed is that of the X-Wing draft's first test vector; the hash is of its public key.
TEST(Version1, IdentityIsRead) {
  std::vector<std::string> texts = AsPeopleSaveIt(TextOf(kVersion1.identity()));
  texts.push_back(TextOf(kVersion1.identity()));
  for (const std::string& text : texts) {
    EXPECT_EQ(ParseIdentity(AsBytes(text), "i.pem")->fingerprint().ToHex(),
              "2e816deebcd76c5c80d0cd2d174478871658e8e2ff42bc9d4a6e486372e856bb");
  }
}

TEST(IdentityFile, DamageNeverYieldsAnotherIdentity) {
  const std::string text = TextOf(kVersion1.identity());
  const Fingerprint original = ParseIdentity(AsBytes(text), "i.pem")->fingerprint();
  for (size_t i = 0; i < text.size(); ++i) {
    std::string flipped = text;
    flipped[i] ^= 2;
    for (const std::string& damaged : {flipped, text.substr(0, i)}) {
      const auto identity = ParseIdentity(AsBytes(damaged), "i.pem");
      EXPECT_TRUE(!identity || identity->fingerprint() == original) << i;
    }
  }
}

TEST(LaterVersion, IsRefusedBeforeItsUnknownSettings) {
  const std::string pem = Replaced(TextOf(kVersion1.identity()), " V1-", " V2-");
  EXPECT_THAT(Refusal(ParseIdentity(AsBytes(pem), "i.pem")), HasSubstr("upgrade pqkx"));
  EXPECT_THAT(PeerRefusal("colour = 1\nversion = 2"), HasSubstr("upgrade pqkx"));
  EXPECT_THAT(SettingsRefusal("colour = 1\nversion = 2"), HasSubstr("upgrade pqkx"));
}

TEST(PeerFile, ValuesMayBeTypedLoosely) {
  const Peer tidy =
      ParsePeer(kFingerprintLine + "endpoint = \"pi:7448\"\nrotate = \"120s\"", "p.toml").value();
  const std::string colons = Replaced(std::string(32, '.'), ".", ":AA").substr(1);
  EXPECT_EQ(
      ParsePeer("rotate='2 min'\nscheme=' X-Wing'\nendpoint='pi '\nfingerprint='" + colons + "'",
                "p.toml")
          .value(),
      tidy);
}

TEST(PeerFile, NewerSettingsAreReadAndWrittenBack) {
  const Peer peer = ParsePeer(kFingerprintLine +
                                  "endpoint = ['a', '[::1]:9']\nrotate = '1h'\nkeepalive = 'Off'\n"
                                  "expect_rotation = true",
                              "p.toml")
                        .value();
  EXPECT_EQ(peer.EndpointText(), "a:7448,[::1]:9");
  EXPECT_EQ(peer.keepalive, kKeepaliveOff);
  EXPECT_TRUE(peer.expect_rotation);
  EXPECT_EQ(ParsePeer(PeerText(peer), "p.toml").value(), peer);
  EXPECT_EQ(ParseEndpoints(" a , [::1]:9,a:7448").value(), peer.endpoints);
}

TEST(PeerFile, AFaultNamesItsLineAndTheRemedy) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"endpont = 'pi'", "unknown setting 'endpont'; did you mean 'endpoint'?"},
      {"endpoint = pi", "name = \"value\""},
      {"endpoint = 10.0.0.5", "put text in double quotes"},
      {"rotate = 120s  # It's enough.", "put text in double quotes"},
      {"endpoint = \u201cpi\u201d", "straight quotes"},
      {"endpoint\u00a0= 'pi'", "no-break"},
      {"endpoint = 'pi:70000'", "HOST:PORT"},
      {"scheme = 'x-wnig'", "x-wing"},
      {"scheme = 'mlwr-p1'", "insecure"},
      {"rotate = '120s'", "add an endpoint"},
      {"rotate = 120", "in double quotes"},
      {"rotate = '120'", "a number and a unit"},
      {"rotate = '500ms'", "from 1s to 7d"},
      {"endpoint = 'a,b,c,d,e,f,g,h,i'", "1 to 8 addresses"},
      {"keepalive = '2s'", "from 3s to 1d, or off"},
      {"keepalive = '1m'", "add rotate"},
      {"expect_rotation = 'yes'", "true or false"},
      {"wireguard = 'wg0'", "INTERFACE:PUBLIC_KEY"},
      {"wireguard = '--help:AAAA'", "interface name"},
      {"version = '1'", "without quotes"},
      {kFingerprintLine, "fingerprint"},
  };
  for (const auto& [line, remedy] : cases) {
    EXPECT_THAT(PeerRefusal(kFingerprintLine + line),
                AllOf(HasSubstr("p.toml line 2"), HasSubstr(remedy)));
  }
  EXPECT_THAT(PeerRefusal("\xff\xfev"), HasSubstr("UTF-16"));
  EXPECT_THAT(PeerRefusal(""), HasSubstr("fingerprint: it is missing"));
}

TEST(PeerFile, AMalformedWireGuardKeyIsNeverQuoted) {
  EXPECT_THAT(Refusal(ParseWireGuardPeer("wg0:perhapsAPrivateKey")),
              AllOf(HasSubstr("44 characters"), Not(HasSubstr("perhaps"))));
}

TEST(PeerName, CannotLeaveTheFolderOrPassForAnOption) {
  using namespace std::string_literals;
  for (const std::string& name : {""s, "."s, ".."s, "../x"s, "a/b"s, "/etc/x"s, ".hidden"s, "-f"s,
                                  "a b"s, "a\n"s, "a\0b"s, "a\\b"s, std::string(65, 'a')}) {
    EXPECT_THAT(Refusal(ParsePeerName(name)), HasSubstr("cannot name a peer"));
  }
  EXPECT_EQ(ParsePeerName("Pi-4_b.home").value(), "Pi-4_b.home");
}

TEST(SettingsFile, AFaultNamesItsLineAndTheRemedy) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"\nlisen = ':1'", "did you mean 'listen'?"},
      {"\nconnections = 5", "did you mean 'limits.connections'?"},
      {"[limits]\nlisten = 'a'", "did you mean 'listen'?"},
      {"[limits]\nconnections = 0", "from 1 to"},
      {"[limits]\nconnections = 4294967297", "from 1 to"},
      {"[limits]\nconnections = 1.5", "whole number"},
      {"'limits.connections' = 5\nlimits.connections = 6", "twice"},
      {"\nallow = 'standard, x-wnig'", "x-wing"},
      {"\nallow = []", "may not be empty"},
      {"\nlog_level = 'loud'", "trace, debug, info"},
  };
  for (const auto& [toml, remedy] : cases) {
    EXPECT_THAT(SettingsRefusal(toml), AllOf(HasSubstr("s.toml line 2"), HasSubstr(remedy)));
  }
  EXPECT_EQ(ParseSettings("", "s.toml").value(), Settings());
}

TEST(SettingsFile, AllowMayBeAList) {
  EXPECT_EQ(ParseSettings("allow = ['standard', 'mlwr-p3']", "s.toml")->allow, "standard,mlwr-p3");
  EXPECT_EQ(ParseSettings("allow = 'standard research'", "s.toml")->allow, "standard research");
}

TEST(TomlFile, DeepNestingIsRefusedWithoutExhaustingTheStack) {
  const std::string key = Replaced(std::string(50'000, '.'), ".", "a.") + "a";
  for (const std::string& toml :
       {"a = " + std::string(60'000, '['), key + " = 1", "[" + key + "]", "[[" + key + "]]",
        Replaced(key, "a", "'#'") + " = 1", R"(x = {y = "\"", )" + key + " = 1}",
        R"(x = {y = '\', )" + key + " = 1}", R"(x = {y = """a"""", )" + key + " = 1}",
        "x = {y = '', " + key + " = 1}", Replaced(std::string(2000, '.'), ".", "a = 1,")}) {
    EXPECT_THAT(SettingsRefusal(toml), HasSubstr("s.toml line 1: it is past the limit"));
    EXPECT_THAT(PeerRefusal("# '\n" + toml), HasSubstr("p.toml line 2: it is past the limit"));
  }
}

TEST(TomlFile, CommentsAndTextsDoNotCountAsNesting) {
  const std::string dots = "a.b.c.d.e.f.g.h.i.j.k";
  const std::string toml = kFingerprintLine + "# [[[[[[[[[[" + dots + "\nendpoint = '" + dots + "'";
  EXPECT_EQ(ParsePeer(toml, "p.toml")->EndpointText(), dots + ":7448");
}

TEST(Endpoint, AnIpv6AddressThatMayEndInAPortNeedsBrackets) {
  EXPECT_THAT(Refusal(ParseEndpoints("fd23::2:7448")), HasSubstr("brackets"));
  EXPECT_THAT(Refusal(ParseEndpoints("a,fd23::2:443")), HasSubstr("[fd23::2]:443 if it does"));
  for (const char* clear : {"fd23::443", "fd23::2:1", "fd23::2:a443", "1:2:3:4:5:6:7:443"}) {
    EXPECT_EQ(ParseEndpoint(clear)->host, clear);
  }
  EXPECT_EQ(ParsePeer(kFingerprintLine + "endpoint = 'fd23::2:443'", "p.toml")->EndpointText(),
            "[fd23::2:443]:7448");
  EXPECT_EQ(ParsePeer(kFingerprintLine + "endpoint = 'fd23::2:7448'", "p.toml")->EndpointText(),
            "[fd23::2:7448]:7448");
}

TEST(PeerFile, WhateverIsAcceptedIsWrittenBackAsTheSamePeer) {
  const std::string original = TextOf(kVersion1.peers() / "hub.toml");
  int accepted = 0;
  const std::string_view letters = "\"'\\\n\t #=[]:./-0aZ";
  for (size_t i = 0; i < original.size() * letters.size(); ++i) {
    std::string text = original;
    text[i / letters.size()] = letters[i % letters.size()];
    const auto peer = ParsePeer(text, "hub.toml");
    if (!peer) continue;
    ++accepted;
    ASSERT_EQ(ParsePeer(PeerText(*peer), "hub.toml").value(), *peer) << text;
  }
  EXPECT_GT(accepted, 100);
}

TEST(Duration, IsReadAsPeopleWriteIt) {
  EXPECT_EQ(ParseDuration("50ms").value(), 50ms);
  EXPECT_EQ(ParseDuration("1.5s").value(), 1500ms);
  EXPECT_EQ(ParseDuration(" 2 MIN ").value(), 2min);
  EXPECT_EQ(ParseDuration("1h30m").value(), 90min);
  EXPECT_EQ(ParseDuration("1 day 2 hours 1.5s").value(), 26h + 1500ms);
  EXPECT_EQ(ParseDuration("1d").value(), 24h);
  EXPECT_EQ(ParseDuration("0").value(), 0s);
  EXPECT_EQ(DurationText(1500ms), "1500ms");
  for (const char* text : {"", "5", "s", "-1s", "1,5s", "1e3s", "nans", "infs", "366d", "1m30",
                           "1s1m", "1s1s", "1h-5m", "1h.5m", "365d1s"}) {
    EXPECT_FALSE(ParseDuration(text)) << text;
  }
}

}  // namespace
}  // namespace pqkx::config
