// Each kernel of the engine, against its definition and against the portable back end.
#include "support/kernels.h"

#include <gtest/gtest.h>
#include <openssl/evp.h>

#include <algorithm>
#include <bit>
#include <memory>
#include <numeric>
#include <random>

#include "support/backends.h"

namespace pqkx::test {
namespace {

using Numbers = std::vector<int64_t>;

int64_t Mod(int64_t x, int64_t q) { return (x % q + q) % q; }

Numbers Apply(const Kernel& kernel, const Numbers& input) {
  KernelBuffer in(kernel.in);
  KernelBuffer out(kernel.out);
  in.Assign(input);
  kernel.run(in.data(), out.data());
  Numbers result = out.Read();
  if (kernel.q == 0) return result;
  EXPECT_LT(std::ranges::max(result), kernel.q);
  EXPECT_GT(std::ranges::min(result), -kernel.q);
  for (int64_t& x : result) x = Mod(x, kernel.q);
  return result;
}

// All low, all high, the two mixed at random, and random values; `rounds` of each random kind.
std::vector<Numbers> Inputs(const Kernel::Values& shape, int rounds) {
  std::mt19937_64 engine(shape.count);
  std::uniform_int_distribution<int64_t> any(shape.low, shape.high);
  std::vector<Numbers> inputs = {Numbers(shape.count, shape.low), Numbers(shape.count, shape.high)};
  for (int round = 0; round < 2 * rounds; ++round) {
    std::ranges::generate(inputs.emplace_back(shape.count), [&] {
      return round % 2 == 0 ? any(engine) : engine() % 2 == 0 ? shape.low : shape.high;
    });
  }
  return inputs;
}

std::string Title(const KernelSet& set, const Kernel& kernel) {
  return std::string(set.backend) + " " + kernel.name + " q=" + std::to_string(kernel.q) + " " +
         std::to_string(kernel.parameter);
}

// Calls `check(kernel)` for every kernel whose name starts with `prefix`, on every back end.
void ForEach(std::string_view prefix, auto check) {
  int found = 0;
  for (const KernelSet& set : KernelsOnEveryBackend()) {
    for (const Kernel& kernel : set.kernels) {
      if (!std::string_view(kernel.name).starts_with(prefix)) continue;
      SCOPED_TRACE(Title(set, kernel));
      check(kernel);
      ++found;
    }
  }
  EXPECT_GT(found, 0) << prefix;
}

// Output i is `definition(kernel, input, i)`.
void ExpectDefinition(std::string_view prefix, int rounds, auto definition) {
  ForEach(prefix, [&](const Kernel& kernel) {
    for (const Numbers& input : Inputs(kernel.in, rounds)) {
      const Numbers result = Apply(kernel, input);
      for (size_t i = 0; i < result.size(); ++i) {
        ASSERT_EQ(result[i], definition(kernel, input, i)) << "at " << i;
      }
    }
  });
}

// For a kernel that works value by value: every input, or a million spread evenly from each end.
void ExpectOverTheRange(std::string_view prefix, auto definition) {
  ForEach(prefix, [&](const Kernel& kernel) {
    const int64_t span = kernel.in.high - kernel.in.low;
    const int64_t step = span / 500'000 + 1;
    Numbers input(kernel.in.count);
    for (int64_t offset = 0; offset <= span;) {
      for (size_t i = 0; i < input.size(); i += 2, offset += step) {
        input[i] = kernel.in.low + std::min(offset, span);
        input[i + 1] = kernel.in.high - std::min(offset, span);
      }
      const Numbers result = Apply(kernel, input);
      for (size_t i = 0; i < input.size(); ++i) {
        if (result[i] != definition(kernel, input[i])) FAIL() << "for " << input[i];
      }
    }
  });
}

TEST(EveryKernel, MatchesPortableAtItsInputBounds) {
  const auto sets = KernelsOnEveryBackend();
  PQKX_SKIP_WITHOUT_VECTOR_BACKEND();
  ASSERT_GT(sets.size(), 1U);
  for (size_t k = 0; k < sets[0].kernels.size(); ++k) {
    const Kernel& portable = sets[0].kernels[k];
    for (const Numbers& input : Inputs(portable.in, portable.out.count > 2048 ? 1 : 20)) {
      for (const KernelSet& set : std::span(sets).subspan(1)) {
        if (k >= set.kernels.size()) continue;
        SCOPED_TRACE(Title(set, portable));
        ASSERT_EQ(Apply(set.kernels[k], input), Apply(portable, input));
      }
    }
  }
}

TEST(Modulus, ReducesAsTheRemainderDoes) {
  ExpectOverTheRange("reduce", [](const Kernel& kernel, int64_t x) { return Mod(x, kernel.q); });
}

// For FMMA, the all-high input is 65536 * 65536.
TEST(Modulus, MultipliesAsTheRemainderDoes) {
  ExpectDefinition("multiply", 20, [](const Kernel& kernel, const Numbers& in, size_t i) {
    return Mod(in[i] * in[256 + i], kernel.q);
  });
  ForEach("multiply", [](const Kernel& kernel) {
    const int64_t q = kernel.q;
    const int64_t edges[] = {0, 1, 2, q / 2, q / 2 + 1, q / 2 - 1, q - 2, q - 1};
    Numbers input(512);
    for (size_t i = 0; i < 256; ++i) {
      input[i] = edges[i % 8] * (i & 64 ? -1 : 1);
      input[256 + i] = edges[i / 8 % 8] * (i & 128 ? -1 : 1);
    }
    const Numbers result = Apply(kernel, input);
    for (size_t i = 0; i < 256; ++i) ASSERT_EQ(result[i], Mod(input[i] * input[256 + i], q));
  });
}

TEST(Ntt, ProductsMatchSchoolbook) {
  ExpectDefinition("product", 1, [](const Kernel& kernel, const Numbers& in, size_t i) {
    const size_t n = kernel.parameter;
    const int64_t* a = in.data();
    int64_t sum = 0;
    for (size_t j = 0; j < n; ++j) sum += j <= i ? a[j] * a[n + i - j] : -a[j] * a[2 * n + i - j];
    return Mod(sum, kernel.q);
  });
}

TEST(Ntt, BatchInversionInvertsEveryEntry) {
  ForEach("invert", [](const Kernel& kernel) {
    for (Numbers input : Inputs(kernel.in, 5)) {
      std::ranges::replace(input, 0, 1);
      const Numbers result = Apply(kernel, input);
      for (size_t i = 0; i < input.size(); ++i) ASSERT_EQ(Mod(input[i] * result[i], kernel.q), 1);
    }
  });
}

// Coefficient i of the product modulo X^n - 1.
int64_t Convolution(const int64_t* a, const int64_t* b, size_t n, size_t i) {
  int64_t sum = 0;
  for (size_t j = 0; j < n; ++j) sum += a[j] * b[j <= i ? i - j : n + i - j];
  return sum;
}

TEST(Cyclic, ProductsMatchSchoolbook) {
  ExpectDefinition("cyclic_product", 1, [](const Kernel& kernel, const Numbers& in, size_t i) {
    const size_t n = kernel.parameter;
    return static_cast<int16_t>(i < n ? Convolution(in.data(), &in[n], n, i) : 0);
  });
}

// Phi is irreducible for this n. Modulo Phi, adding one number to every coefficient does nothing.
TEST(Cyclic, AnInverseTimesItsPolynomialIsOne) {
  ForEach("cyclic_inverse", [](const Kernel& kernel) {
    const size_t n = kernel.parameter;
    const bool modulo_phi = kernel.q == 3;
    for (Numbers a : Inputs(kernel.in, 2)) {
      // Make it a unit: not constant and, for X^n - 1, with an odd sum.
      a[0] = 0;
      a[1] = 1;
      if (!modulo_phi) a[2] ^= ~std::reduce(a.begin(), a.end()) & 1;
      const Numbers inverse = Apply(kernel, a);
      const int64_t shift = modulo_phi ? Convolution(a.data(), inverse.data(), n, n - 1) : 0;
      for (size_t i = 0; i < n; ++i) {
        ASSERT_EQ(Mod(Convolution(a.data(), inverse.data(), n, i) - shift, kernel.q), i == 0) << i;
      }
    }
  });
}

TEST(Cyclic, RemaindersModuloThreeAreCentred) {
  ExpectOverTheRange("mod3", [](const Kernel&, int64_t x) { return Mod(x + 1, 3) - 1; });
}

TEST(Ordering, TheNetworkSorts) {
  ForEach("sort", [](const Kernel& kernel) {
    for (Numbers input : Inputs(kernel.in, 10)) {
      const Numbers result = Apply(kernel, input);
      std::ranges::sort(input);
      ASSERT_EQ(result, input);
    }
  });
}

TEST(Ordering, BitReversalMovesEveryEntry) {
  ExpectDefinition("bit_reverse", 1, [](const Kernel& kernel, const Numbers& in, size_t i) {
    size_t reversed = 0;
    for (int bit = 0; bit < kernel.parameter; ++bit) reversed = 2 * reversed + (i >> bit & 1);
    return in[reversed];
  });
}

TEST(Rounding, MatchesDivision) {
  ExpectOverTheRange("round", [](const Kernel& k, int64_t x) {
    return (k.parameter * Mod(x, k.q) + k.q / 2) / k.q % k.parameter;
  });
  ExpectOverTheRange(
      "lift", [](const Kernel& k, int64_t y) { return (k.q * y + k.parameter / 2) / k.parameter; });
}

// `count` bits from bit `first` on, of values that hold `width` bits each.
int64_t Bits(const Numbers& values, size_t width, size_t first, size_t count) {
  int64_t bits = 0;
  for (size_t b = 0; b < count; ++b) {
    bits |= (values[(first + b) / width] >> (first + b) % width & 1) << b;
  }
  return bits;
}

TEST(Packing, PutsTheLowBitFirst) {
  ExpectDefinition("pack", 2, [](const Kernel& k, const Numbers& in, size_t i) {
    return Bits(in, k.parameter, 8 * i, 8);
  });
  ExpectDefinition("unpack", 2, [](const Kernel& k, const Numbers& in, size_t i) {
    return Bits(in, 8, k.parameter * i, k.parameter);
  });
}

TEST(Sampling, BinomialNoiseCountsOnes) {
  ExpectDefinition("cbd", 2, [](const Kernel& k, const Numbers& in, size_t i) {
    const size_t eta = k.parameter;
    const auto ones = [&](size_t half) {
      return std::popcount<uint64_t>(Bits(in, 8, (2 * i + half) * eta, eta));
    };
    return ones(0) - ones(1);
  });
}

TEST(Sampling, RejectionKeepsTheValuesBelowQInOrder) {
  ForEach("uniform", [](const Kernel& k) {
    const size_t width = k.in.count / 42;
    for (const Numbers& input : Inputs(k.in, 10)) {
      Numbers kept;
      for (size_t bit = 0; bit < 8 * input.size(); bit += width) {
        const int64_t value = Bits(input, 8, bit, std::bit_width<uint32_t>(k.parameter));
        if (value < k.parameter) kept.push_back(value);
      }
      kept.resize(256, -1);
      ASSERT_EQ(Apply(k, input), kept);
    }
  });
}

// As much of 200 bytes as OpenSSL gives.
Numbers OpenSslHash(int function, const Numbers& message) {
  const EVP_MD* const functions[] = {EVP_shake128(), EVP_shake256(), EVP_sha3_256(),
                                     EVP_sha3_512()};
  const std::vector<uint8_t> bytes(message.begin(), message.end());
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> hash(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  std::vector<uint8_t> out(function < 2 ? 200 : EVP_MD_get_size(functions[function]));
  EVP_DigestInit(hash.get(), functions[function]);
  EVP_DigestUpdate(hash.get(), bytes.data(), bytes.size());
  EXPECT_TRUE(function < 2 ? EVP_DigestFinalXOF(hash.get(), out.data(), out.size())
                           : EVP_DigestFinal(hash.get(), out.data(), nullptr));
  return {out.begin(), out.end()};
}

TEST(Keccak, EveryLengthMatchesOpenSslAloneAndInBatches) {
  for (const auto* name : {"sponge", "batch"}) {
    ForEach(name, [](const Kernel& k) {
      const Numbers input = Inputs(k.in, 1)[2];
      const Numbers result = Apply(k, input);
      for (size_t size = 0; size < input.size(); ++size) {
        const Numbers expected = OpenSslHash(k.parameter, {input.begin(), input.begin() + size});
        ASSERT_TRUE(std::equal(expected.begin(), expected.end(), &result[200 * size])) << size;
      }
    });
  }
}

TEST(Keccak, FourSpongesInStepMatchOpenSsl) {
  ForEach("four_sponges", [](const Kernel& k) {
    const Numbers input = Inputs(k.in, 1)[2];
    const Numbers result = Apply(k, input);
    for (int64_t j = 0; j < 4; ++j) {
      const auto place = [j](size_t byte) { return byte / 8 * 32 + 8 * j + byte % 8; };
      Numbers message(input.begin(), input.begin() + 32);
      for (size_t byte = 0; byte < input.size() / 4; ++byte) message.push_back(input[place(byte)]);
      message.insert(message.end(), {input[0], input[1], j});
      const Numbers expected = OpenSslHash(k.parameter, message);
      for (size_t i = 0; i < expected.size(); ++i) ASSERT_EQ(result[place(i)], expected[i]);
    }
  });
}

}  // namespace
}  // namespace pqkx::test
