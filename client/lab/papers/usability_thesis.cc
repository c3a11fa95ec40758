// Kindberg, A usability study of post-quantum algorithms: Tables 5.2 to 5.4, 5.7 and 5.8.
// docs/papers.md says which scheme stands in for which, and why.
#include <fmt/core.h>

#include "lab/papers/papers.h"

namespace pqkx::lab {
namespace {

struct ThesisRow {
  std::string_view name;
  std::string_view scheme;
  double alice0_ms, bob_ms, alice1_ms, total_ms;  // Table 5.2.
  double to_bob, to_alice;                        // Table 5.3.
  double heap, stack;                             // Table 5.4.
  double secret;                                  // Table 5.7, for Alice; 0 if it is left out.
  double random;                                  // Table 5.8; likewise.
  std::string_view why_sent;                      // Why the sizes here differ.
  std::string_view why_secret;
  bool reuses_keys = false;
};

constexpr std::string_view kKeepsS = "the thesis counts s and e; only s is kept here";
constexpr std::string_view kKeepsNtt =
    "the thesis counts s and e at 5 bits; here, the NTT of s at 14";
constexpr std::string_view kNtruHeader = "its library puts a 5-byte header on the public key";
constexpr std::string_view kNtruSecret =
    "here, the places of F at 16 bits each, and the public key";

// clang-format off
constexpr ThesisRow kThesisRows[] = {
    {"VS 512 uni", "vs-512-uniform", 0.03, 0.05, 0.02, 0.1, 960, 1024, 1024, 42024, 896, 1896, "", kKeepsS},
    {"VS 512 bin", "vs-512-bin", 0.07, 0.12, 0.03, 0.22, 896, 960, 1024, 34680, 768, 15400, "", kKeepsS},
    {"VS 512 gauss ct", "vs-512-gauss", 0.35, 0.54, 0.02, 0.91, 960, 1024, 1024, 34648, 896, 61768, "", kKeepsS},
    {"VS 1024 uni", "vs-1024-uniform", 0.06, 0.11, 0.04, 0.21, 2048, 2176, 1024, 67608, 1792, 3760, "", kKeepsS},
    {"VS 1024 bin", "vs-1024-bin", 0.11, 0.20, 0.05, 0.36, 1792, 1920, 1024, 67576, 1280, 20520, "", kKeepsS},
    {"VS 1024 gauss ct", "vs-1024-gauss", 0.71, 1.09, 0.04, 1.84, 2048, 2176, 1024, 67608, 1792, 123528, "", kKeepsS},
    {"New Hope", "newhope-usenix", 0.07, 0.11, 0.02, 0.2, 1824, 2048, 7499, 23832, 1280, 20544, "", kKeepsNtt},
    {"MSRLN16", "newhope-usenix", 0.06, 0.10, 0.02, 0.18, 1824, 2048, 9517, 30832, 1280, 15424, "", kKeepsNtt},
    {"BCNS15", "bcns15", 1.05, 1.65, 0.17, 2.87, 4096, 4224, 116969, 11544, 1792, 247552, "", kKeepsS},
    {"Frodo", "frodokem-640-aes", 3.61, 4.14, 0.11, 7.86, 11280, 11288, 36845, 99288, 6016, 36192,
     "its successor has n = 640 for 752, and a salt", "its successor stores 16-bit entries and the public key"},
    {"NTRU 439", "ntru-ees-439", 0.64, 0.15, 0.05, 0.84, 609, 604, 7635, 4560, 714, 292, kNtruHeader, kNtruSecret, true},
    {"NTRU 743", "ntru-ees-743", 1.53, 0.19, 0.11, 1.83, 1027, 1022, 11614, 4448, 1202, 576, kNtruHeader, kNtruSecret, true},
    {"McBits", "mceliece-348864", 126.24, 0.05, 0.14, 126.43, 311736, 141, 319233, 409544, 5984, 36352,
     "its successor has n = 3488 for 4096, and sends a bare syndrome", "its successor adds a seed and a rejection secret", true},
    {"CLN16", "sike-p751", 82.97, 185.38, 78.12, 346.47, 564, 564, 3952, 11592, 235, 95,
     "SIKE adds a masked 32-byte message", "SIKE adds the public key and a rejection secret"},
    {"CLN16 (comp)", "sidh-p751-compressed", 279.42, 429.59, 134.06, 843.07, 328, 330, 5200, 15088, 0, 0, "", ""},
    {"ECDH", "ecdh-p256", 0.03, 0.10, 0.07, 0.2, 32, 32, 6113, 2296, 32, 0,
     "the thesis counts x alone; SEC 1 sends a tag, x and y", ""},
    {"RSA", "rsa-3072", 329.97, 0.07, 2.93, 332.97, 387, 384, 25080, 3744, 384, 0,
     "the exponent is fixed here, and not sent", "", true},
};
// clang-format on

void AddThesisFigure(Verdicts& verdicts, const ThesisRow& row, std::string_view column,
                     Metric metric, double published, std::string_view why = "") {
  const Figure measured = verdicts.evidence().Of(row.scheme, metric);
  const bool explain = !why.empty() && measured != published;
  verdicts.Beside(fmt::format("{}: {}", row.name, column), IsTime(metric) ? "us" : "bytes",
                  published, measured,
                  fmt::format("{}{}{}", row.scheme, explain ? ": " : "", explain ? why : ""));
}

void JudgeThesisSpeed(Verdicts& verdicts) {
  for (const ThesisRow& row : kThesisRows) {
    AddThesisFigure(verdicts, row, "Alice 0", Metric::kKeygen, 1e3 * row.alice0_ms);
    AddThesisFigure(verdicts, row, "Bob", Metric::kEncaps, 1e3 * row.bob_ms);
    AddThesisFigure(verdicts, row, "Alice 1", Metric::kDecaps, 1e3 * row.alice1_ms);
    AddThesisFigure(verdicts, row, "total", Metric::kExchange, 1e3 * row.total_ms);
    if (!row.reuses_keys) continue;
    AddThesisFigure(verdicts, row, "total, no keygen", Metric::kReusedExchange,
                    1e3 * (row.bob_ms + row.alice1_ms));
  }
}

void JudgeThesisTraffic(Verdicts& verdicts) {
  for (const ThesisRow& row : kThesisRows) {
    AddThesisFigure(verdicts, row, "to Bob", Metric::kPublicKey, row.to_bob, row.why_sent);
    AddThesisFigure(verdicts, row, "to Alice", Metric::kCiphertext, row.to_alice, row.why_sent);
  }
}

void JudgeThesisMemory(Verdicts& verdicts) {
  for (const ThesisRow& row : kThesisRows) {
    AddThesisFigure(verdicts, row, "heap", Metric::kHeap, row.heap,
                    "both sides' parsed keys, messages and scratch");
    AddThesisFigure(verdicts, row, "stack", Metric::kStack, row.stack, "another implementation");
  }
}

void JudgeThesisSecrets(Verdicts& verdicts) {
  for (const ThesisRow& row : kThesisRows) {
    if (row.secret == 0) continue;
    AddThesisFigure(verdicts, row, "Alice's secret", Metric::kSecretKey, row.secret,
                    row.why_secret);
  }
}

void JudgeThesisRandomness(Verdicts& verdicts) {
  for (const ThesisRow& row : kThesisRows) {
    if (row.random == 0) continue;
    AddThesisFigure(verdicts, row, "randomness", Metric::kRandom, row.random,
                    row.name == "CLN16" ? "SIKE draws a scalar, a message and a rejection secret"
                                        : "only seeds are drawn, and then expanded");
  }
}

}  // namespace

std::vector<Paper> UsabilityThesisTables() {
  std::vector<std::string_view> schemes;
  for (const ThesisRow& row : kThesisRows) schemes.push_back(row.scheme);
  return {
      {"Usability thesis, Table 5.2: speed, against a 3.2 GHz Core i5", schemes, JudgeThesisSpeed},
      {"Usability thesis, Table 5.3: data sent", schemes, JudgeThesisTraffic},
      {"Usability thesis, Table 5.4: peak memory", schemes, JudgeThesisMemory},
      {"Usability thesis, Table 5.7: size of the secret", schemes, JudgeThesisSecrets},
      {"Usability thesis, Table 5.8: randomness", schemes, JudgeThesisRandomness}};
}

}  // namespace pqkx::lab
