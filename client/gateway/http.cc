#include "gateway/http.h"

#include <openssl/sha.h>

#include <array>
#include <charconv>
#include <cmath>

#include "common/config/typed_text.h"

namespace pqkx::gateway {
namespace {

Result<std::string> PercentDecoded(std::string_view text) {
  std::string decoded;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '%') {
      decoded += text[at];
      continue;
    }
    const auto byte = FromHex(text.substr(at + 1, 2));
    if (!byte || byte->size() != 1) {
      return Error(Reason::kInvalidArgument, "a % in the URL needs two hex digits after it");
    }
    decoded += static_cast<char>(byte->front());
    at += 2;
  }
  return decoded;
}

}  // namespace

Result<Request> Request::Parse(std::string_view method, std::string_view target, std::string body) {
  Request request{.method = std::string(method), .body = std::move(body)};
  const std::string_view path = target.substr(0, target.find('?'));
  for (const std::string_view step : config::Split(path, "/")) {
    request.path.push_back(PQKX_TRY(PercentDecoded(step)));
  }
  for (const std::string_view pair : config::Split(target.substr(path.size()), "?&")) {
    const std::string_view name = pair.substr(0, pair.find('='));
    std::string key = PQKX_TRY(PercentDecoded(name));
    std::string value =
        PQKX_TRY(PercentDecoded(pair.substr(std::min(name.size() + 1, pair.size()))));
    request.query.emplace(std::move(key), std::move(value));
  }
  return request;
}

Result<std::optional<std::string>> Request::Parameter(const std::string& name) const {
  if (query.count(name) > 1) return Error(Reason::kInvalidArgument, name, " is given twice");
  const auto found = query.find(name);
  return found == query.end() ? std::nullopt : std::optional(found->second);
}

Result<std::optional<double>> Request::NumberParameter(const std::string& name) const {
  const auto text = PQKX_TRY(Parameter(name));
  if (!text) return std::nullopt;
  int number = 0;
  const auto [end, error] = std::from_chars(text->data(), text->data() + text->size(), number);
  if (error != std::errc() || end != text->data() + text->size()) {
    return Error(Reason::kInvalidArgument, name, " shall be a whole number");
  }
  return number;
}

Reply Reply::Ok(const output::Json& json) { return {.json = SecretBytes(AsBytes(json.Text()))}; }

Reply Reply::Refusal(int status, const std::string& message) {
  Reply reply = Ok(output::Json::Object({{"message", message}}));
  reply.status = status;
  reply.note = message;
  return reply;
}

Reply Reply::WrongMethod(std::string allowed) {
  Reply reply = Refusal(405, "this path takes only " + allowed);
  reply.allowed_methods = std::move(allowed);
  return reply;
}

Result<uint32_t> KeyLengthOfBits(std::optional<double> bits) {
  if (!bits) return kDefaultKeyLength;
  // Some clients look for these words.
  if (std::fmod(*bits, 8) != 0)
    return Error(Reason::kInvalidArgument, "size shall be a multiple of 8");
  if (*bits < 8 * kMinKeyLength || *bits > 8 * kMaxKeyLength) {
    return Error(Reason::kInvalidArgument, "size shall be from ", 8 * kMinKeyLength, " to ",
                 8 * kMaxKeyLength, " bits");
  }
  return static_cast<uint32_t>(*bits / 8);
}

std::string PairLabel(const std::string& master, const std::string& slave) {
  const std::string pair = master + '\0' + slave;
  std::array<uint8_t, SHA256_DIGEST_LENGTH> digest{};
  SHA256(AsBytes(pair).data(), pair.size(), digest.data());
  return "etsi-" + ToHex(std::span(digest).first(16));
}

}  // namespace pqkx::gateway
