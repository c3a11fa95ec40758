#pragma once

#include <algorithm>
#include <string_view>

#include "pqkx/secret.h"

namespace pqkx::output {

// Builds text that holds secrets. Unlike a string, it leaves no copy behind as it grows.
class SecretWriter {
 public:
  SecretWriter& operator<<(const SecretBytes& secret) { return *this << AsText(secret.Expose()); }

  SecretWriter& operator<<(std::string_view text) {
    if (size_ + text.size() > buffer_.size()) {
      SecretBytes larger(2 * (size_ + text.size()));
      std::ranges::copy(buffer_.Expose(), larger.Expose().begin());
      buffer_ = std::move(larger);
    }
    std::ranges::copy(AsBytes(text), buffer_.Expose().subspan(size_).begin());
    size_ += text.size();
    return *this;
  }

  SecretBytes Finish() const { return SecretBytes(buffer_.Expose().first(size_)); }

 private:
  SecretBytes buffer_;
  size_t size_ = 0;
};

}  // namespace pqkx::output
