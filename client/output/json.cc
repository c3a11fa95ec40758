#include "output/json.h"

#include <fmt/core.h>

#include <algorithm>
#include <istream>
#include <nlohmann/json.hpp>

#include "common/config/plain_text.h"
#include "pqkx/text.h"

namespace pqkx::output {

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
  return value_->dump(indent, ' ', /*ensure_ascii=*/true,
                      nlohmann::ordered_json::error_handler_t::replace);
}

void PrintJson(const Json& json) { fmt::print("{}\n", json.Text()); }

// Builds a document from the parser's events. The library's own builder has no limits, and its
// callback takes time quadratic in a list's length.
class ParsedJson::Builder final : public nlohmann::json::json_sax_t, std::streambuf {
 public:
  using Value = nlohmann::json;

  explicit Builder(std::string_view field = {}, std::function<Status(const ParsedJson&)> take = {})
      : field_(field), take_(std::move(take)) {}

  Result<ParsedJson> Read(std::string_view contents) {
    text_ = PQKX_TRY(config::FileText(contents));
    if (text_.empty()) return Error(Reason::kInvalidArgument, "is empty");
    unread_ = text_ = text_.substr(0, text_.find_last_not_of(" \t\r\n") + 1);
    std::istream input(this);
    Value::sax_parse(input, this, Value::input_format_t::json, /*strict=*/true,
                     /*ignore_comments=*/take_ != nullptr);
    PQKX_TRY(outcome_);
    return ParsedJson(top_);
  }

  bool null() override { return Add(nullptr); }
  bool boolean(bool value) override { return Add(value); }
  bool number_integer(int64_t value) override { return Add(value); }
  bool number_unsigned(uint64_t value) override { return Add(value); }
  bool number_float(double value, const std::string& /*text*/) override { return Add(value); }
  bool string(std::string& value) override { return Add(std::move(value)); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(size_t /*size*/) override { return Add(Value::object()); }
  bool start_array(size_t /*size*/) override { return Add(Value::array()); }
  bool end_array() override { return end_object(); }

  bool end_object() override {
    open_.pop_back();
    return HandOverItem();
  }

  bool key(std::string& name) override {
    key_ = std::move(name);
    pieces_ = 0;
    return !open_.back()->contains(key_) || Refuse("gives ", Quoted(key_), " twice in one object");
  }

  bool parse_error(size_t byte, const std::string& /*token*/,
                   const Value::exception& error) override {
    constexpr int kNumberOverflow = 406;
    if (!outcome_) return false;
    if (error.id == kNumberOverflow) return Refuse("holds a number that is too large");
    if (byte > text_.size()) return Refuse("is cut short");
    const auto line = 1 + std::ranges::count(text_.substr(0, byte), '\n');
    return Refuse("is not valid JSON at line ", line, ", byte ", byte,
                  "; it must be UTF-8, with text in straight double quotes, null for no value, and "
                  "commas only between items");
  }

 private:
  static constexpr size_t kMostValuesInAnItem = 100'000;

  // The parser keeps all that it has read since the last string or number, and at a fault copies
  // that into a message up to 40 times as large. So a list, which may be long, is fed in pieces,
  // and cut off.
  int_type underflow() override {
    constexpr size_t kPiece = size_t{64} << 10;
    if (take_ && ++pieces_ > 17) Refuse("has a value, a comment or a gap past the limit of 1 MiB");
    if (!outcome_ || unread_.empty()) return traits_type::eof();
    piece_ = unread_.substr(0, kPiece);
    unread_.remove_prefix(piece_.size());
    setg(piece_.data(), piece_.data(), piece_.data() + piece_.size());
    return traits_type::to_int_type(piece_.front());
  }

  bool Refuse(const auto&... why) {
    outcome_ = Error(Reason::kInvalidArgument, why...);
    return false;
  }

  bool Add(Value value) {
    if (value.is_string() || value.is_number()) pieces_ = 0;
    if (take_ && ++values_ > kMostValuesInAnItem) {
      return Refuse("has an item that is past the limit of ", kMostValuesInAnItem, " values");
    }
    Value& place = open_.empty()              ? *top_
                   : open_.back()->is_array() ? open_.back()->emplace_back()
                                              : (*open_.back())[key_];
    place = std::move(value);
    if (!place.is_structured()) return HandOverItem();
    const bool is_field = open_.size() == 1 && top_->is_object() && key_ == field_;
    if (take_ && place.is_array() && (open_.empty() || is_field)) list_ = &place;
    open_.push_back(&place);
    return open_.size() <= kDeepestNesting ||
           Refuse("is nested too deeply: the limit is ", kDeepestNesting, " levels");
  }

  // Runs after each whole value, which may be an item of the list.
  bool HandOverItem() {
    if (open_.empty() || open_.back() != list_) return true;
    if (outcome_)
      outcome_ = take_(ParsedJson(std::make_shared<const Value>(std::move(list_->back()))));
    list_->clear();
    values_ = 0;
    return static_cast<bool>(outcome_);
  }

  std::string_view field_;
  std::function<Status(const ParsedJson&)> take_;
  std::string_view text_;
  std::string_view unread_;
  std::string piece_;
  int pieces_ = 0;  // Since the last string or number.
  std::shared_ptr<Value> top_ = std::make_shared<Value>();
  std::vector<Value*> open_;
  Value* list_ = nullptr;
  std::string key_;
  size_t values_ = 0;
  Status outcome_;
};

Result<ParsedJson> ParsedJson::Parse(std::string_view text) { return Builder().Read(text); }

Result<ParsedJson> ParsedJson::ParseList(std::string_view text, std::string_view field,
                                         std::function<Status(const ParsedJson&)> take) {
  return Builder(field, std::move(take)).Read(text);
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

std::optional<std::string> ParsedJson::digits() const {
  return value_->is_number_integer() ? std::optional(value_->dump()) : std::nullopt;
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
