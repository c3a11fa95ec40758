#include "lab/result_file.h"

#include <cmath>
#include <limits>

#include "lab/schema.h"
#include "output/json.h"
#include "pqkx/config/files.h"
#include "pqkx/text.h"

namespace pqkx::lab {
namespace {

using output::Json;
using output::ParsedJson;

constexpr std::string_view kFormat = "pqkx-bench";
constexpr size_t kLargestFile = 4 << 20;
constexpr double kLargestFigure = 1e18;
// A report compares each row with the others. Every scheme on every link makes about 1,000.
constexpr size_t kLongestList = 2000;
constexpr size_t kLongestText = 16 << 10;

template <typename T>
Json Encode(const T& value) {
  if constexpr (std::same_as<T, double>) {
    return std::round(value * 1e3) / 1e3;
  } else if constexpr (Scalar<T>) {
    return value;
  } else if constexpr (kIsOptional<T>) {
    return value ? Encode(*value) : Json();
  } else if constexpr (std::ranges::range<T>) {
    Json array = Json::Array();
    for (const auto& item : value) array.Push(Encode(item));
    return array;
  } else {
    Json object = Json::Object();
    Fields(value, [&](const char* name, const auto& field) { object.Set(name, Encode(field)); });
    return object;
  }
}

class Damage : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A value in the document, and the path to it.
class Place {
 public:
  Place(ParsedJson value, std::string path) : value_(std::move(value)), path_(std::move(path)) {}

  // A missing field reads as null.
  Place operator[](const char* name) const {
    Expect(value_.is_object(), "an object");
    return {value_[name], path_.empty() ? name : path_ + '.' + name};
  }

  template <typename T>
  void Decode(T& out) const {
    if constexpr (std::same_as<T, std::string>) {
      out = Required(value_.text(), "text");
      Expect(out.size() <= kLongestText, "at most " + std::to_string(kLongestText) + " bytes long");
    } else if constexpr (std::same_as<T, bool>) {
      out = Required(value_.boolean(), "true or false");
    } else if constexpr (Scalar<T>) {
      const double most =
          std::min(kLargestFigure, static_cast<double>(std::numeric_limits<T>::max()));
      const double number = value_.number().value_or(-1);
      Expect(number >= 0, "a number that is not negative");
      Expect(number <= most, "a smaller number");
      out = static_cast<T>(number);
      Expect(out == number, "a whole number");
    } else if constexpr (kIsOptional<T>) {
      if (!value_.is_null()) Decode(out.emplace(typename T::value_type{}));
    } else if constexpr (std::ranges::range<T>) {
      const std::vector<ParsedJson> items = Required(value_.items(), "a list");
      Expect(items.size() <= kLongestList,
             "at most " + std::to_string(kLongestList) + " items long");
      for (const ParsedJson& item : items) {
        const Place place(item, path_ + '[' + std::to_string(out.size()) + ']');
        place.Decode(out.emplace_back());
      }
    } else {
      Fields(out, [&](const char* name, auto& field) { (*this)[name].Decode(field); });
    }
  }

  template <typename T>
  T As() const {
    T out{};
    Decode(out);
    return out;
  }

 private:
  void Expect(bool holds, const std::string& wanted) const {
    if (!holds)
      throw Damage(path_ + (value_.is_null() ? " is missing, and" : "") + " must be " + wanted);
  }

  template <typename T>
  T Required(std::optional<T> value, const std::string& wanted) const {
    Expect(value.has_value(), wanted);
    return *std::move(value);
  }

  ParsedJson value_;
  std::string path_;
};

// No rows yet, of the kind that is named.
template <size_t kIndex = 0>
Run::Results ResultsOfKind(std::string_view kind) {
  if constexpr (kIndex == std::size(kKinds)) {
    throw Damage("this pqkx knows no benchmark of the kind " + Quoted(kind));
  } else {
    if (kind == kKinds[kIndex]) return Run::Results(std::in_place_index<kIndex>);
    return ResultsOfKind<kIndex + 1>(kind);
  }
}

Result<Run> DecodeRun(const Place& top) {
  const int version = top["format_version"].As<int>();
  if (version != kFormatVersion) {
    return Error(Reason::kInvalidArgument, "is in version ", version,
                 " of the result format, but this pqkx reads version ", kFormatVersion,
                 "; make the report with the pqkx that wrote the file, or measure again");
  }
  Run run{.results = ResultsOfKind(top["kind"].As<std::string>())};
  RunFields(run, [&](const char* name, auto& field) { top[name].Decode(field); });
  std::visit([&](auto& rows) { top["results"].Decode(rows); }, run.results);
  top["skipped"].Decode(run.skipped);
  return run;
}

Error NotAResultFile(std::string_view why) {
  return {Reason::kInvalidArgument, why, "; `pqkx bench` writes a result file with -o or --json"};
}

}  // namespace

std::string ToJson(const Run& run) {
  Json top = Json::Object({{"format", kFormat},
                           {"format_version", kFormatVersion},
                           {"kind", kKinds[run.results.index()]},
                           {"emulated", run.emulated()}});
  RunFields(run, [&](const char* name, const auto& field) { top.Set(name, Encode(field)); });
  top.Set("results", std::visit([](const auto& rows) { return Encode(rows); }, run.results));
  top.Set("skipped", Encode(run.skipped));
  return top.Text() + '\n';
}

Result<Run> ParseRun(std::string_view json) {
  const Result<ParsedJson> top = ParsedJson::Parse(json);
  if (!top) return NotAResultFile(top.error().message());
  if ((*top)["format"].text() != kFormat) return NotAResultFile("is JSON, but not a result file");
  try {
    return DecodeRun(Place(*top, ""));
  } catch (const Damage& damage) {
    return Error(Reason::kInvalidArgument, "is damaged: ", damage.what(),
                 "; copy it again, or measure again");
  }
}

Result<Run> LoadRun(const std::filesystem::path& path) {
  const SecretBytes contents = PQKX_TRY(config::ReadFile(path, kLargestFile));
  Result<Run> run = ParseRun(AsText(contents.Expose()));
  if (!run) return Error(run.error().reason(), path.string(), ' ', run.error().message());
  return run;
}

}  // namespace pqkx::lab
