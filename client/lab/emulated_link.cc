#include "lab/emulated_link.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>

#include "pqkx/text.h"

namespace pqkx::lab {
namespace {

Clock::duration OneWay(const EmulatedLink& link) {
  return std::chrono::nanoseconds(link.rtt_us * 500);
}

std::string Without(std::string text, char unwanted) {
  std::erase(text, unwanted);
  return text;
}

}  // namespace

std::string EmulatedLink::ToString() const {
  if (!emulated) return name;
  std::string figures =
      fmt::format("{:g} ms round trip, {}", rtt_us / 1e3, RateText(bits_per_second));
  if (packets) {
    figures += fmt::format(", {:g}% loss", packets->loss_percent);
    if (packets->jitter_us > 0)
      figures += fmt::format(", {:g} ms jitter", packets->jitter_us / 1e3);
    if (packets->mtu != PacketShape().mtu) figures += fmt::format(", MTU {}", packets->mtu);
  }
  return name == "custom" ? figures : name + " (" + figures + ")";
}

std::span<const EmulatedLink> LinkPresets() {
  // Round figures of the right order. Real links vary widely: measure yours, and pass its numbers.
  static const EmulatedLink kPresets[] = {
      {},
      {"lan", true, 500, 100'000'000},
      {"wifi", true, 5'000, 20'000'000},
      {"lte", true, 50'000, 5'000'000},
      {"satellite", true, 600'000, 1'000'000},
      {"nb-iot", true, 1'000'000, 25'000},
      {"wifi-lossy", true, 5'000, 20'000'000, PacketShape{1, 2'000}},
      {"lte-lossy", true, 50'000, 5'000'000, PacketShape{2, 10'000, 1428}},
      {"satellite-lossy", true, 600'000, 1'000'000, PacketShape{1, 20'000}},
      {"nb-iot-lossy", true, 1'000'000, 25'000, PacketShape{3, 200'000, 1358}},
  };
  return kPresets;
}

Result<EmulatedLink> FindLink(std::string_view name) {
  std::string names;
  for (const EmulatedLink& link : LinkPresets()) {
    if (Without(link.name, '-') == Without(ToLower(name), '-')) return link;
    names += (names.empty() ? "" : ", ") + link.name;
  }
  return Error(Reason::kInvalidArgument, "there is no link named ", Quoted(name), "; use one of ",
               names, ", or --rtt and --rate");
}

Result<int64_t> ParseRate(std::string_view text) {
  static const std::map<std::string, double> kPrefixes = {
      {"", 1}, {"k", 1e3}, {"m", 1e6}, {"g", 1e9}};
  const std::string typed = Without(std::string(text), ' ');
  double number = 0;
  const auto [rest, error] =
      std::from_chars(typed.data(), typed.data() + typed.size(), number, std::chars_format::fixed);
  const std::string unit = ToLower(rest);
  if (unit.ends_with("bps") || unit.ends_with("b/s")) {
    // People mean bits by "kbps", and tc(8) means bytes. Only "Bps" and "B/s" are surely not bits.
    if (typed[typed.size() - 3] == 'B') {
      return Error(Reason::kInvalidArgument, Quoted(text),
                   " is in bytes; give bits a second, such as 64kbit");
    }
  }
  for (const auto& [prefix, scale] : kPrefixes) {
    for (const char* bits : {"bit", "bit/s", "bits/s", "bps", "b/s"}) {
      if (error != std::errc() || unit != prefix + bits) continue;
      if (number * scale >= 100 && number * scale <= 1e11) return std::llround(number * scale);
      return Error(Reason::kInvalidArgument, Quoted(text), " is not between 100bit and 100Gbit");
    }
  }
  return Error(Reason::kInvalidArgument, Quoted(text),
               " is not a rate; write a number and a unit, such as 64kbit or 10Mbit");
}

std::string RateText(int64_t bits_per_second) {
  if (bits_per_second == 0) return "no rate limit";
  if (bits_per_second < 1'000'000) return fmt::format("{:g} kbit/s", bits_per_second / 1e3);
  return fmt::format("{:g} Mbit/s", bits_per_second / 1e6);
}

Result<double> ParseLoss(std::string_view text) {
  const std::string typed = Without(std::string(text), ' ');
  double percent = 0;
  const auto [rest, error] =
      std::from_chars(typed.data(), typed.data() + typed.size(), percent, std::chars_format::fixed);
  const std::string_view unit = rest;
  // A bare 0.02 is 2% to some people, and 0.02% to others.
  if (error != std::errc() || (unit != "%" && (percent != 0 || !unit.empty()))) {
    return Error(Reason::kInvalidArgument, Quoted(text),
                 " is not a percentage; write it with its sign, such as 2% or 0.5%");
  }
  if (percent == 0) return 0.0;
  if (percent >= 0.001 && percent <= 50) return percent;
  return Error(Reason::kInvalidArgument, Quoted(text), " is not between 0.001% and 50%");
}

Clock::duration SendingTime(const EmulatedLink& link, size_t bytes) {
  if (link.bits_per_second == 0) return {};
  return std::chrono::nanoseconds(std::llround(8e9 * bytes / link.bits_per_second));
}

Clock::time_point Lane::Send(Clock::time_point now, size_t bytes) {
  idle_from_ = std::max(idle_from_, now) + SendingTime(link_, bytes);
  return idle_from_ + OneWay(link_);
}

Established::Established(const EmulatedLink& link, Clock::time_point now)
    : client(now + 2 * OneWay(link)), server(now + 3 * OneWay(link)) {}

}  // namespace pqkx::lab
