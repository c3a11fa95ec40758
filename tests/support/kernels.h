// The engine's kernels behind one plain signature, so that tests can compare the back ends and
// benchmarks can time them. kernels.cc is compiled once for each back end.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace pqkx::test {

struct Kernel {
  // An array of integers. For input, the range that the kernel must accept.
  struct Values {
    size_t count;
    size_t bytes_each;
    int64_t low, high;
  };

  const char* name;
  int32_t q;          // Results count only modulo q, and must be reduced; 0 if they are exact.
  int32_t parameter;  // A ring's n, a width in bits, or a second modulus.
  Values in, out;
  void (*run)(const void* in, void* out);  // Both are aligned to kKernelAlignment.
};

inline constexpr size_t kKernelAlignment = 64;

struct KernelSet {
  const char* backend;
  std::span<const Kernel> kernels;
};

// For each back end that runs here, portable first. Each has the same kernels in the same order,
// though AVX-512's list ends early.
std::vector<KernelSet> KernelsOnEveryBackend();

// A kernel's input or output.
class KernelBuffer {
 public:
  explicit KernelBuffer(const Kernel::Values& shape);

  void* data() { return blocks_.data(); }
  void Assign(std::span<const int64_t> values);
  std::vector<int64_t> Read() const;

 private:
  struct alignas(kKernelAlignment) Block {
    uint8_t bytes[kKernelAlignment];
  };

  Kernel::Values shape_;
  std::vector<Block> blocks_;
};

}  // namespace pqkx::test
