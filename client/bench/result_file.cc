#include "bench/result_file.h"

#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

#include "bench/schema.h"
#include "pqkx/config/files.h"
#include "pqkx/text.h"

namespace pqkx::bench {
namespace {

using Document = nlohmann::ordered_json;

constexpr std::string_view kFormat = "pqkx-bench";
constexpr size_t kLargestFile = 4 << 20;
constexpr double kLargestFigure = 1e18;

template <typename T>
Document Encode(const T& value) {
  if constexpr (std::same_as<T, double>) {
    return std::round(value * 1e3) / 1e3;
  } else if constexpr (Scalar<T>) {
    return value;
  } else if constexpr (kIsOptional<T>) {
    return value ? Encode(*value) : Document();
  } else if constexpr (std::ranges::range<T>) {
    Document array = Document::array();
    for (const auto& item : value) array.push_back(Encode(item));
    return array;
  } else {
    Document object;
    Fields(value, [&](const char* name, const auto& field) { object[name] = Encode(field); });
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
  Place(const Document& value, std::string path) : value_(value), path_(std::move(path)) {}

  // A missing field reads as null.
  Place operator[](const char* name) const {
    static const Document kNull;
    Expect(value_.is_object(), "an object");
    const auto found = value_.find(name);
    return {found == value_.end() ? kNull : *found, path_.empty() ? name : path_ + '.' + name};
  }

  template <typename T>
  void Decode(T& out) const {
    if constexpr (std::same_as<T, std::string>) {
      Expect(value_.is_string(), "text");
      value_.get_to(out);
    } else if constexpr (std::same_as<T, bool>) {
      Expect(value_.is_boolean(), "true or false");
      value_.get_to(out);
    } else if constexpr (Scalar<T>) {
      const double most =
          std::min(kLargestFigure, static_cast<double>(std::numeric_limits<T>::max()));
      const double number = value_.is_number() ? value_.get<double>() : -1;
      Expect(number >= 0, "a number that is not negative");
      Expect(number <= most, "a smaller number");
      out = static_cast<T>(number);
      Expect(out == number, "a whole number");
    } else if constexpr (kIsOptional<T>) {
      if (!value_.is_null()) Decode(out.emplace(typename T::value_type{}));
    } else if constexpr (std::ranges::range<T>) {
      Expect(value_.is_array(), "a list");
      for (const Document& item : value_) {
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
  void Expect(bool holds, const char* wanted) const {
    if (!holds)
      throw Damage(path_ + (value_.is_null() ? " is missing, and" : "") + " must be " + wanted);
  }

  const Document& value_;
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
  Document top;
  top["format"] = kFormat;
  top["format_version"] = kFormatVersion;
  top["kind"] = kKinds[run.results.index()];
  top["emulated"] = run.emulated();
  RunFields(run, [&](const char* name, const auto& field) { top[name] = Encode(field); });
  top["results"] = std::visit([](const auto& rows) { return Encode(rows); }, run.results);
  top["skipped"] = Encode(run.skipped);
  return top.dump(-1, ' ', false, Document::error_handler_t::replace) + '\n';
}

Result<Run> ParseRun(std::string_view json) {
  if (json.empty()) return NotAResultFile("is empty");
  if (json.starts_with("\xff\xfe") || json.starts_with("\xfe\xff")) {
    return Error(Reason::kInvalidArgument, "is in UTF-16; save it as UTF-8");
  }
  try {
    // The library copies nested values by recursion, and no result file is more than 4 deep.
    const Document top = Document::parse(json, [](int depth, auto, const Document&) {
      if (depth > 16) throw Damage("it is nested too deeply");
      return true;
    });
    if (!top.contains("format") || !top["format"].is_string() || top["format"] != kFormat) {
      return NotAResultFile("is JSON, but not a result file");
    }
    return DecodeRun(Place(top, ""));
  } catch (const Document::parse_error& error) {
    if (error.byte > json.size()) {
      return Error(Reason::kInvalidArgument, "is cut short; copy it again, or measure again");
    }
    const auto line = 1 + std::ranges::count(json.substr(0, error.byte), '\n');
    return NotAResultFile("is not valid JSON at line " + std::to_string(line) + ", byte " +
                          std::to_string(error.byte));
  } catch (const Document::out_of_range&) {
    return Error(Reason::kInvalidArgument, "is damaged: it holds a number that is too large");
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

}  // namespace pqkx::bench
