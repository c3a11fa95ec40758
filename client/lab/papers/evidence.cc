#include "lab/papers/evidence.h"

#include <fmt/core.h>

#include <algorithm>

#include "lab/sheets.h"

namespace pqkx::lab {
namespace {

std::string_view RatioVerdict(Figure published, double measured) {
  constexpr double kTie = 1.05;
  constexpr double kEnough = 0.9;
  if (published && *published <= kTie) return measured >= kEnough * *published ? kHolds : kFails;
  if (measured <= kTie) return kFails;
  return !published || measured - 1 >= kEnough * (*published - 1) ? kHolds : kHoldsInPart;
}

}  // namespace

std::string Name(Metric metric) {
  constexpr const char* kNames[] = {"keygen",   "encaps",     "decaps",     "reused exchange",
                                    "exchange", "public key", "secret key", "ciphertext",
                                    "stack",    "heap",       "randomness"};
  return kNames[static_cast<int>(metric)];
}

Figure Evidence::Of(std::string_view scheme, Metric metric) const {
  const auto row = std::ranges::find(kems, scheme, &KemResult::scheme);
  if (row == kems.end()) return std::nullopt;
  switch (metric) {
    case Metric::kKeygen:
      return row->keygen.median;
    case Metric::kEncaps:
      return row->encaps.median;
    case Metric::kDecaps:
      return row->decaps.median;
    case Metric::kReusedExchange:
      return row->reused ? row->reused->encaps.median + row->reused->decaps.median : Figure();
    case Metric::kExchange:
      return row->exchange.median;
    case Metric::kPublicKey:
      return row->public_key_bytes;
    case Metric::kSecretKey:
      return row->secret_key_bytes;
    case Metric::kCiphertext:
      return row->ciphertext_bytes;
    case Metric::kStack:
      return row->stack_bytes;
    case Metric::kHeap:
      return row->heap_bytes;
    case Metric::kRandom:
      return row->random_bytes;
  }
  return std::nullopt;
}

Figure Evidence::Of(std::string_view scheme, Timing SignResult::* step) const {
  const auto row = std::ranges::find(signatures, scheme, &SignResult::scheme);
  return row == signatures.end() ? Figure() : ((*row).*step).median;
}

Figure Evidence::ArithUs(std::string_view experiment, std::string_view method,
                         std::string_view on) const {
  for (const ArithResult& row : arith) {
    if (row.experiment == experiment && row.method == method && row.backend == on) {
      return row.time_ns / 1e3;
    }
  }
  return std::nullopt;
}

void Verdicts::Ratio(std::string claim, Figure published, Figure own, Figure rival,
                     std::string_view unit) {
  Finding finding{.claim = std::move(claim), .unit = "x", .published = published};
  if (!own || !rival) return Add(std::move(finding), kNotMeasured);
  finding.measured = *rival / *own;
  finding.detail = unit == "us" ? TimeText(*own) + " against " + TimeText(*rival)
                                : fmt::format("{:.0f} against {:.0f} {}", *own, *rival, unit);
  Add(std::move(finding), RatioVerdict(published, *rival / *own));
}

void Verdicts::Compare(std::string_view own, std::string_view rival, Metric metric,
                       Figure published) {
  const bool is_time = IsTime(metric);
  Ratio(fmt::format("{} {} against {}", Name(metric), is_time ? "speed" : "compactness", rival),
        published, evidence_.Of(own, metric), evidence_.Of(rival, metric),
        is_time ? "us" : "bytes");
}

void Verdicts::Time(std::string claim, double published_us, Figure measured_us) {
  Add({.claim = std::move(claim), .unit = "us", .published = published_us, .measured = measured_us},
      measured_us <= published_us ? kHolds : kSlowerHere);
}

void Verdicts::Size(std::string claim, double published_bytes, Figure measured_bytes,
                    std::string detail) {
  Add({.claim = std::move(claim),
       .unit = "bytes",
       .published = published_bytes,
       .measured = measured_bytes,
       .detail = std::move(detail)},
      measured_bytes <= published_bytes ? kHolds : kFails);
}

void Verdicts::Beside(std::string claim, std::string unit, double published, Figure measured,
                      std::string detail) {
  const std::string_view less = unit == "us" ? "faster here" : "smaller here";
  const std::string_view more = unit == "us" ? kSlowerHere : "larger here";
  Add({.claim = std::move(claim),
       .unit = std::move(unit),
       .published = published,
       .measured = measured,
       .detail = std::move(detail)},
      measured == published  ? "the same"
      : measured < published ? less
                             : more);
}

void Verdicts::Add(Finding finding, std::string_view verdict) {
  finding.paper = paper_;
  finding.verdict = finding.measured ? verdict : kNotMeasured;
  findings_.push_back(std::move(finding));
}

}  // namespace pqkx::lab
