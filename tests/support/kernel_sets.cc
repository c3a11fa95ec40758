#include <cstring>
#include <string_view>

#include "catalog/backends.h"
#include "support/kernels.h"

namespace pqkx {

namespace portable {
extern const test::KernelSet kKernels;
}
namespace avx2 {
extern const test::KernelSet kKernels;
}
namespace avx512 {
extern const test::KernelSet kKernels;
}
namespace neon {
extern const test::KernelSet kKernels;
}

namespace test {

std::vector<KernelSet> KernelsOnEveryBackend() {
  const KernelSet built[] = {
      portable::kKernels,
#ifdef PQKX_HAS_avx2
      avx2::kKernels,
#endif
#ifdef PQKX_HAS_avx512
      avx512::kKernels,
#endif
#ifdef PQKX_HAS_neon
      neon::kKernels,
#endif
  };
  std::vector<KernelSet> runnable;
  for (const Backend* backend : RunnableBackends()) {
    for (const KernelSet& set : built) {
      if (std::string_view(set.backend) == backend->name) runnable.push_back(set);
    }
  }
  return runnable;
}

KernelBuffer::KernelBuffer(const Kernel::Values& shape)
    : shape_(shape), blocks_(shape.count * shape.bytes_each / kKernelAlignment + 1) {}

void KernelBuffer::Assign(std::span<const int64_t> values) {
  for (size_t i = 0; i < shape_.count; ++i) {
    std::memcpy(static_cast<char*>(data()) + i * shape_.bytes_each, &values[i], shape_.bytes_each);
  }
}

// Bytes are unsigned, and wider lanes signed.
std::vector<int64_t> KernelBuffer::Read() const {
  const auto* bytes = reinterpret_cast<const char*>(blocks_.data());
  const int spare = shape_.bytes_each == 1 ? 0 : 64 - 8 * shape_.bytes_each;
  std::vector<int64_t> values(shape_.count);
  for (size_t i = 0; i < shape_.count; ++i) {
    std::memcpy(&values[i], bytes + i * shape_.bytes_each, shape_.bytes_each);
    values[i] = values[i] << spare >> spare;
  }
  return values;
}

}  // namespace test
}  // namespace pqkx
