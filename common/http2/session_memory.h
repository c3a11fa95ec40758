// All that one GrpcSession and its nghttp2 allocate, counted.
#pragma once

#include <cstdint>
#include <memory_resource>
#include <span>

namespace pqkx::http2 {

class SessionMemory final : public std::pmr::memory_resource {
 public:
  size_t used() const { return used_; }

  // As malloc, realloc and free.
  void* Allocate(size_t size);
  void* Resize(void* block, size_t size);
  void Free(void* block);

  // Gives back the pages of nghttp2's buffer for outgoing frames, which must hold nothing.
  void TrimFrameBuffer() const;

 private:
  void* do_allocate(size_t bytes, size_t alignment) override;
  void do_deallocate(void* block, size_t /*bytes*/, size_t /*alignment*/) override { Free(block); }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  void* MapFrameBuffer(size_t size);
  size_t SizeOf(void* block) const;

  size_t used_ = 0;
  std::span<uint8_t> frame_buffer_;  // The one block that is not malloc's.
};

}  // namespace pqkx::http2
