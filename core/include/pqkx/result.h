// How pqkx reports failure: a value, or an Error that names the cause and the remedy.
#pragma once

#include <concepts>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

namespace pqkx {

// What a program matches on. Each has the meaning of the gRPC status of the same name.
enum class Reason {
  kInvalidArgument,
  kFailedPrecondition,
  kUnauthenticated,
  kPermissionDenied,
  kResourceExhausted,
  kNotFound,
  kAlreadyExists,
  kAborted,
  kCancelled,
  kUnavailable,
  kDeadlineExceeded,
  kUnimplemented,
  kInternal,
};

// The message depends on public data only, so it is safe to log and to send.
class Error {
 public:
  // The parts, strings and integers, are joined.
  template <typename... Parts>
  Error(Reason reason, const Parts&... parts) : reason_(reason) {
    (Append(parts), ...);
  }

  Reason reason() const { return reason_; }
  const std::string& message() const { return message_; }

 private:
  void Append(std::string_view text) { message_ += text; }
  void Append(char letter) { message_ += letter; }
  void Append(std::integral auto number) { message_ += std::to_string(number); }

  Reason reason_;
  std::string message_;
};

// Taking the value of a failed Result throws std::runtime_error with the error's message.
template <typename T>
class [[nodiscard]] Result {
 public:
  template <std::convertible_to<T> U = T>
  Result(U&& value) : state_(std::in_place_index<0>, std::forward<U>(value)) {}
  Result(Error error) : state_(std::in_place_index<1>, std::move(error)) {}

  explicit operator bool() const { return state_.index() == 0; }
  const Error& error() const { return std::get<1>(state_); }

  T& value() & { return Checked(*this); }
  const T& value() const& { return Checked(*this); }
  T value() && { return std::move(Checked(*this)); }

  T& operator*() & { return value(); }
  const T& operator*() const& { return value(); }
  T operator*() && { return std::move(value()); }
  T* operator->() { return &value(); }
  const T* operator->() const { return &value(); }

 private:
  static auto& Checked(auto& self) {
    if (!self) throw std::runtime_error(self.error().message());
    return std::get<0>(self.state_);
  }

  std::variant<T, Error> state_;
};

// Success with nothing to return; `return {};` makes one.
template <>
class [[nodiscard]] Result<void> {
 public:
  Result() = default;
  Result(Error error) : error_(std::move(error)) {}

  explicit operator bool() const { return !error_; }
  const Error& error() const { return error_.value(); }
  void value() const {
    if (error_) throw std::runtime_error(error_->message());
  }

 private:
  std::optional<Error> error_;
};

using Status = Result<void>;

}  // namespace pqkx

// The value of a Result, or else returns its error from the enclosing function:
//
//   const Bytes offer = PQKX_TRY(alice.MakeOffer(random));
//   PQKX_TRY(CheckLabel(label));
//
// It is a statement expression, which GCC and Clang have. A coroutine cannot use it.
#define PQKX_TRY(...)                           \
  __extension__({                               \
    auto pqkx_tried = (__VA_ARGS__);            \
    if (!pqkx_tried) return pqkx_tried.error(); \
    std::move(pqkx_tried).value();              \
  })
