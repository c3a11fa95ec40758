#include "pqkx/secret.h"

#include <algorithm>

namespace pqkx {
namespace {

constinit SecretHeap secret_heap{[](size_t size) { return ::operator new(size); },
                                 [](void* memory, size_t /*size*/) { ::operator delete(memory); }};

}  // namespace

void SetSecretHeap(SecretHeap heap) { secret_heap = heap; }

void* OnSecretHeap::operator new(size_t size) { return secret_heap.allocate(size); }

void OnSecretHeap::operator delete(void* memory, size_t size) { secret_heap.free(memory, size); }

SecretBytes::SecretBytes(size_t size) {
  if (size == 0) return;
  bytes_ = {static_cast<uint8_t*>(secret_heap.allocate(size)), size};
  std::memset(bytes_.data(), 0, size);
}

SecretBytes::SecretBytes(ByteView bytes) : SecretBytes(bytes.size()) {
  std::ranges::copy(bytes, bytes_.begin());
}

SecretBytes::~SecretBytes() {
  if (empty()) return;
  Wipe(bytes_.data(), size());
  secret_heap.free(bytes_.data(), size());
}

}  // namespace pqkx
