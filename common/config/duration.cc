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
  std::string_view names;
  microseconds length;
};

// Longest first, which is the order that they must come in.
constexpr auto kTimeUnits = std::to_array<TimeUnit>({{"d day days", 24h},
                                                     {"h hr hour hours", 1h},
                                                     {"m min mins minute minutes", 1min},
                                                     {"s sec secs second seconds", 1s},
                                                     {"ms", 1ms},
                                                     {"us", 1us}});
constexpr microseconds kLongestDuration = 365 * 24h;

}  // namespace

Result<microseconds> ParseDuration(std::string_view text) {
  text = Trimmed(text);
  if (text == "0") return 0us;
  double length = 0;
  const auto* unit = kTimeUnits.begin();
  std::string_view rest = text;
  do {
    double number = 0;
    const auto [end, error] =
        std::from_chars(rest.data(), rest.data() + rest.size(), number, std::chars_format::fixed);
    rest.remove_prefix(end - rest.data());
    const std::string_view word = rest.substr(0, rest.find_first_of("0123456789"));
    rest.remove_prefix(word.size());
    const std::string name = ToLower(Trimmed(word));
    unit = std::find_if(unit, kTimeUnits.end(), [&](const TimeUnit& known) {
      return std::ranges::count(Split(known.names, " "), name) > 0;
    });
    if (error != std::errc() || unit == kTimeUnits.end() || std::isnan(number) || number < 0) {
      return Error(Reason::kInvalidArgument, Quoted(text), " is not a length of time; ",
                   "write a number and a unit, such as 500ms, 30s or 1h30m");
    }
    length += number * (unit++)->length.count();
  } while (!rest.empty());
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
