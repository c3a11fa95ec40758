#include "common/http2/session_memory.h"

#include <malloc.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <new>

namespace pqkx::http2 {
namespace {

constexpr size_t kLargestFrame = 16 << 10;
constexpr size_t kFrameBufferBytes = kLargestFrame + 4096;  // With room for the frame's header.

// The last closed connection's, which spares the next one two system calls and a page fault.
std::atomic<void*> spare_frame_buffer = nullptr;

}  // namespace

size_t SessionMemory::SizeOf(void* block) const {
  return block == frame_buffer_.data() ? frame_buffer_.size() : malloc_usable_size(block);
}

void* SessionMemory::Allocate(size_t size) {
  void* const block = std::malloc(std::max<size_t>(size, 1));
  used_ += malloc_usable_size(block);
  return block;
}

void* SessionMemory::Resize(void* block, size_t size) {
  if (block == nullptr) {
    const bool is_for_frames = size >= kLargestFrame && size <= kFrameBufferBytes;
    return is_for_frames && frame_buffer_.empty() ? MapFrameBuffer(size) : Allocate(size);
  }
  void* const moved = Allocate(size);
  if (moved == nullptr) return nullptr;
  std::memcpy(moved, block, std::min(size, SizeOf(block)));
  Free(block);
  return moved;
}

void SessionMemory::Free(void* block) {
  if (block == nullptr) return;
  used_ -= SizeOf(block);
  if (block != frame_buffer_.data()) return std::free(block);
  frame_buffer_ = {};
  if (void* unwanted = spare_frame_buffer.exchange(block)) munmap(unwanted, kFrameBufferBytes);
}

// A session's first large block has room for the largest frame, and is half of all that it holds.
// Pages of its own cost nothing until they are used, and can be given back.
void* SessionMemory::MapFrameBuffer(size_t size) {
  void* pages = spare_frame_buffer.exchange(nullptr);
  if (pages == nullptr) {
    pages = mmap(nullptr, kFrameBufferBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
                 -1, 0);
    if (pages == MAP_FAILED) return nullptr;
    madvise(pages, kFrameBufferBytes, MADV_NOHUGEPAGE);
  }
  frame_buffer_ = {static_cast<uint8_t*>(pages), size};
  used_ += size;
  return pages;
}

void SessionMemory::TrimFrameBuffer() const {
  madvise(frame_buffer_.data(), frame_buffer_.size(), MADV_DONTNEED_LOCKED);
}

void* SessionMemory::do_allocate(size_t bytes, size_t /*alignment*/) {
  void* const block = Allocate(bytes);
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

}  // namespace pqkx::http2
