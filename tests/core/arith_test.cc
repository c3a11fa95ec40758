// tests/client/lab holds these kernels to their definitions. This runs where gRPC is not built: on
// ARM.
#include <gtest/gtest.h>

#include <random>

#include "catalog/backends.h"
#include "support/backends.h"

namespace pqkx::test {
namespace {

std::vector<int32_t> Residues(const arith::Kernel& kernel) {
  std::minstd_rand engine(kernel.n);
  std::vector<int32_t> a(kernel.n);
  std::vector<int32_t> b(kernel.n);
  for (int32_t& x : a) x = engine() % kernel.q;
  for (int32_t& x : b) x = engine() % kernel.q;
  std::vector<int32_t> out(kernel.n);
  kernel.run(a.data(), b.data(), out.data());
  for (int32_t& x : out) x = (x % kernel.q + kernel.q) % kernel.q;
  return out;
}

TEST(EveryArithKernel, MatchesPortable) {
  const auto& backends = RunnableBackends();
  PQKX_SKIP_WITHOUT_VECTOR_BACKEND();
  ASSERT_GT(backends.size(), 1U);
  const auto portable = *backends.front()->arith_kernels;
  const auto fastest = *backends.back()->arith_kernels;
  ASSERT_EQ(fastest.size(), portable.size());
  for (size_t k = 0; k < portable.size(); ++k) {
    EXPECT_EQ(Residues(fastest[k]), Residues(portable[k])) << k << ": " << portable[k].method;
  }
}

}  // namespace
}  // namespace pqkx::test
