// Containers that wipe themselves. They have no copy, `==` or `<<`, and a search for `Expose`
// finds every use of their contents. Register spills are beyond their reach.
#pragma once

#include <cstring>
#include <memory>
#include <type_traits>
#include <utility>

#include "pqkx/bytes.h"

namespace pqkx {

// Zeroes memory. The barrier makes the compiler assume that the zeros are read.
[[gnu::always_inline]] inline void Wipe(void* memory, size_t size) {
  std::memset(memory, 0, size);
  asm volatile("" : : "r"(memory) : "memory");
}

// The heap for secrets. It is the ordinary one, unless a program names another that it has locked
// in memory. That must come before its first secret and its second thread.
struct SecretHeap {
  void* (*allocate)(size_t size);
  void (*free)(void* memory, size_t size);
};
void SetSecretHeap(SecretHeap heap);

// `new` puts a class that derives from this on that heap.
struct OnSecretHeap {
  static void* operator new(size_t size);
  static void operator delete(void* memory, size_t size);
};

// The same for a container's elements.
template <typename T>
struct SecretAllocator {
  using value_type = T;

  SecretAllocator() = default;
  template <typename Other>
  explicit(false) SecretAllocator(SecretAllocator<Other> /*other*/) {}
  bool operator==(const SecretAllocator&) const = default;

  T* allocate(size_t count) {
    return static_cast<T*>(OnSecretHeap::operator new(count * sizeof(T)));
  }
  void deallocate(T* memory, size_t count) {
    OnSecretHeap::operator delete(memory, count * sizeof(T));
  }
};

// A secret of fixed size, for the stack or the secret heap. T holds its bytes inline: an array, not
// a span.
template <typename T>
  requires std::is_trivially_copyable_v<T>
class Secret {
 public:
  Secret() = default;
  Secret(Secret&& other) noexcept { Take(other); }
  Secret& operator=(Secret&& other) noexcept {
    if (this != &other) Take(other);
    return *this;
  }
  ~Secret() { Wipe(&value_, sizeof value_); }

  T& Expose() { return value_; }
  const T& Expose() const { return value_; }

 private:
  void Take(Secret& other) {
    value_ = other.value_;
    Wipe(&other.value_, sizeof value_);
  }

  T value_{};
};

// A secret of fixed size, for a member of any class. It is empty once it has been moved from.
template <typename T>
class BoxedSecret {
 public:
  explicit(false) BoxedSecret(Secret<T> secret = {}) { box_->secret = std::move(secret); }

  Secret<T>& operator*() { return box_->secret; }
  const Secret<T>& operator*() const { return box_->secret; }
  T& Expose() { return box_->secret.Expose(); }
  const T& Expose() const { return box_->secret.Expose(); }

 private:
  struct Box : OnSecretHeap {
    Secret<T> secret;
  };
  std::unique_ptr<Box> box_ = std::make_unique<Box>();
};

// A secret whose size is known only at run time. It never grows, so it leaves no copy behind.
class SecretBytes {
 public:
  SecretBytes() = default;
  explicit SecretBytes(size_t size);
  explicit SecretBytes(ByteView bytes);
  SecretBytes(SecretBytes&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  SecretBytes& operator=(SecretBytes&& other) noexcept {
    SecretBytes taken(std::move(other));
    std::swap(bytes_, taken.bytes_);
    return *this;
  }
  ~SecretBytes();

  SecretBytes Clone() const { return SecretBytes(Expose()); }
  size_t size() const { return bytes_.size(); }
  bool empty() const { return bytes_.empty(); }

  std::span<uint8_t> Expose() { return bytes_; }
  ByteView Expose() const { return bytes_; }

 private:
  std::span<uint8_t> bytes_;
};

// These take a time that depends on the lengths alone.
bool ConstantTimeEqual(ByteView a, ByteView b);
SecretBytes SecretToHex(ByteView secret);
Result<SecretBytes> SecretFromHex(std::string_view hex);

}  // namespace pqkx
