// Laaji and Azizi, New Efficient and Robust NTRU Post-Quantum Key Exchange Release (2020).
#include "lab/papers/papers.h"

namespace pqkx::lab {
namespace {

// Tables 1 and 2.
struct PublishedMilliseconds {
  std::string_view scheme;
  double keygen, encaps, decaps;

  double exchange() const { return keygen + encaps + decaps; }
};

constexpr PublishedMilliseconds kNtruRobust = {"ntru-robust-1024", 1.25, 0.47, 0.62};
constexpr PublishedMilliseconds kNtruRobustRivals[] = {
    {"ntru-hps-4096-821", 206, 3.60, 8.43},
    {"kyber-1024", 0.46, 0.63, 0.63},
    {"firesaber", 2.51, 3.12, 3.43},
};

void JudgeNtruRobust(Verdicts& verdicts) {
  const PublishedMilliseconds& own = kNtruRobust;
  for (const PublishedMilliseconds& rival : kNtruRobustRivals) {
    verdicts.Compare(own.scheme, rival.scheme, Metric::kKeygen, rival.keygen / own.keygen);
    verdicts.Compare(own.scheme, rival.scheme, Metric::kEncaps, rival.encaps / own.encaps);
    verdicts.Compare(own.scheme, rival.scheme, Metric::kDecaps, rival.decaps / own.decaps);
    verdicts.Compare(own.scheme, rival.scheme, Metric::kExchange,
                     rival.exchange() / own.exchange());
  }
}

}  // namespace

Paper NtruRobustPaper() {
  Paper paper{"ntru-robust-1024 (Laaji and Azizi, 2020)", {kNtruRobust.scheme}, JudgeNtruRobust};
  for (const PublishedMilliseconds& rival : kNtruRobustRivals)
    paper.schemes.push_back(rival.scheme);
  return paper;
}

}  // namespace pqkx::lab
