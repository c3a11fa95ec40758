#include "output/json.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

namespace pqkx::output {
namespace {

// The parser's callback could tell this, but makes it take time quadratic in a list's length.
bool NestsDeeperThan(std::string_view text, int limit) {
  int depth = 0;
  bool quoted = false;
  for (size_t i = 0; i < text.size() && depth <= limit; ++i) {
    if (text[i] == '"') quoted = !quoted;
    if (quoted && text[i] == '\\') ++i;
    if (quoted) continue;
    if (text[i] == '[' || text[i] == '{') ++depth;
    if (text[i] == ']' || text[i] == '}') --depth;
  }
  return depth > limit;
}

}  // namespace

Json::Json() : value_(std::make_unique<nlohmann::ordered_json>()) {}
Json::Json(bool value) : Json() { *value_ = value; }
Json::Json(double value) : Json() { *value_ = value; }
Json::Json(int64_t value) : Json() { *value_ = value; }
Json::Json(std::string_view text) : Json() { *value_ = text; }
Json::Json(const Json& other) : Json() { *value_ = *other.value_; }
Json::~Json() = default;

Json& Json::operator=(const Json& other) {
  if (this != &other) *value_ = *other.value_;
  return *this;
}

Json Json::Array() {
  Json array;
  *array.value_ = nlohmann::ordered_json::array();
  return array;
}

Json Json::Object(std::initializer_list<Field> fields) {
  Json object;
  *object.value_ = nlohmann::ordered_json::object();
  for (const auto& [name, value] : fields) object.Set(name, value);
  return object;
}

void Json::Push(const Json& item) { value_->push_back(*item.value_); }

void Json::Set(std::string_view name, const Json& value) {
  (*value_)[std::string(name)] = *value.value_;
}

std::string Json::Text(int indent) const {
  return value_->dump(indent, ' ', false, nlohmann::ordered_json::error_handler_t::replace);
}

void PrintJson(const Json& json) { fmt::print("{}\n", json.Text()); }

Result<ParsedJson> ParsedJson::Parse(std::string_view text) {
  const auto refusal = [](const auto&... why) { return Error(Reason::kInvalidArgument, why...); };
  if (text.empty()) return refusal("is empty");
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    return refusal("is in UTF-16, not UTF-8");
  }
  if (NestsDeeperThan(text, kDeepestNesting)) {
    return refusal("is nested too deeply: the limit is ", kDeepestNesting, " levels");
  }
  try {
    return ParsedJson(std::make_shared<const nlohmann::json>(nlohmann::json::parse(text)));
  } catch (const nlohmann::json::parse_error& error) {
    if (error.byte > text.size()) return refusal("is cut short");
    const auto line = 1 + std::ranges::count(text.substr(0, error.byte), '\n');
    return refusal("is not valid JSON at line ", line, ", byte ", error.byte);
  } catch (const nlohmann::json::out_of_range&) {
    return refusal("holds a number that is too large");
  }
}

bool ParsedJson::is_null() const { return value_->is_null(); }
bool ParsedJson::is_object() const { return value_->is_object(); }

ParsedJson ParsedJson::operator[](std::string_view name) const {
  static const nlohmann::json kNull;
  const auto found = value_->find(std::string(name));
  return ParsedJson({value_, found == value_->end() ? &kNull : &*found});
}

std::vector<std::string> ParsedJson::names() const {
  std::vector<std::string> names;
  if (!is_object()) return names;
  for (auto field = value_->begin(); field != value_->end(); ++field) names.push_back(field.key());
  return names;
}

std::optional<bool> ParsedJson::boolean() const {
  return value_->is_boolean() ? std::optional(value_->get<bool>()) : std::nullopt;
}

std::optional<double> ParsedJson::number() const {
  return value_->is_number() ? std::optional(value_->get<double>()) : std::nullopt;
}

std::optional<std::string> ParsedJson::text() const {
  return value_->is_string() ? std::optional(value_->get<std::string>()) : std::nullopt;
}

std::optional<std::vector<ParsedJson>> ParsedJson::items() const {
  if (!value_->is_array()) return std::nullopt;
  std::vector<ParsedJson> items;
  for (const nlohmann::json& item : *value_) items.push_back(ParsedJson({value_, &item}));
  return items;
}

}  // namespace pqkx::output
