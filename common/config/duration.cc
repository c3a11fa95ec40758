#include "pqkx/config/duration.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "common/config/typed_text.h"
#include "pqkx/text.h"

namespace pqkx::config {
namespace {

using namespace std::chrono_literals;
using std::chrono::microseconds;

struct TimeUnit {
  std::string_view name;
  microseconds length;
};

constexpr auto kTimeUnits = std::to_array<TimeUnit>({{"us", 1us},
                                                     {"ms", 1ms},
                                                     {"s", 1s},
                                                     {"sec", 1s},
                                                     {"m", 1min},
                                                     {"min", 1min},
                                                     {"h", 1h},
                                                     {"d", 24h}});
constexpr microseconds kLongestDuration = 365 * 24h;

}  // namespace

Result<microseconds> ParseDuration(std::string_view text) {
  text = Trimmed(text);
  if (text == "0") return 0us;
  double number = 0;
  const auto [rest, error] =
      std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed);
  const std::string name = ToLower(Trimmed(text.substr(rest - text.data())));
  const auto* unit = std::ranges::find(kTimeUnits, name, &TimeUnit::name);
  if (error != std::errc() || unit == kTimeUnits.end() || std::isnan(number) || number < 0) {
    return Error(Reason::kInvalidArgument, Quoted(text),
                 " is not a length of time; write a number and a unit, such as 500ms, 30s or 2m");
  }
  const double length = number * unit->length.count();
  if (length > kLongestDuration.count()) {
    return Error(Reason::kInvalidArgument, Quoted(text), " is too long; the most is 365d");
  }
  return microseconds(std::llround(length));
}

std::string DurationText(microseconds duration) {
  if (duration % 1s == 0us) return std::to_string(duration / 1s) + "s";
  if (duration % 1ms == 0us) return std::to_string(duration / 1ms) + "ms";
  return std::to_string(duration.count()) + "us";
}

}  // namespace pqkx::config
