#include "support/kernels.h"

#include <limits>
#include <new>

#include "hash/batch.h"
#include "hash/four_sponges.h"
#include "ring/ntt.h"
#include "ring/product.h"
#include "ring/round.h"
#include "ring/sample.h"

#ifdef PQKX_IS_BASE_BACKEND
#include "ring/bit_reverse.h"
#include "ring/cyclic_invert.h"
#include "ring/sort.h"
#endif

namespace pqkx::PQKX_BACKEND {
namespace {

using test::Kernel;

template <typename Input, typename F>
constexpr Kernel Make(const char* name, int32_t q, int32_t parameter, int64_t low, int64_t high,
                      F /*function*/) {
  using Output = std::invoke_result_t<F, const Input&>;
  return {name,
          q,
          parameter,
          {Input::kSize, sizeof(typename Input::Lane), low, high},
          {Output::kSize, sizeof(typename Output::Lane), 0, 0},
          [](const void* in, void* out) { new (out) Output(F()(*static_cast<const Input*>(in))); }};
}

template <typename Input, typename F>
constexpr Kernel OnRing(const char* name, F f) {
  using R = typename Input::Rq;
  return Make<Input>(name, R::kQ, R::kN, 1 - R::kQ, R::kQ - 1, f);
}

template <size_t kSize, typename F>
constexpr Kernel OnBytes(const char* name, int32_t parameter, F f) {
  return Make<Buffer<kSize>>(name, 0, parameter, 0, 255, f);
}

template <typename P, typename Whole>
P Part(const Whole& whole, size_t first) {
  P part;
  std::memcpy(part.data(), whole.data() + first, P::kSize * sizeof(typename P::Lane));
  return part;
}

template <typename R>
constexpr auto RingKernels() {
  constexpr bool kSplits = R::kN == 1 << R::kLayers;
  using Row = NttPoly<R, 5>;
  using Wider = Lanes<typename R::Lane, 256>;
  return std::array{
      OnRing<Poly<R>>("ntt", [](const auto& p) { return Ntt(p); }),
      OnRing<NttPoly<R>>("inverse_ntt", [](const auto& p) { return InverseNtt(p); }),
      OnRing<Poly<R, 2>>("product",
                         [](const auto& p) {
                           const auto a = Ntt(Part<Poly<R>>(p, 0));
                           const auto b = Ntt(Part<Poly<R>>(p, R::kN));
                           if constexpr (kSplits) {
                             return InverseNtt(a * b);
                           } else {
                             return InverseNtt(Dot(a, Multiplier(b)));
                           }
                         }),
      OnRing<NttPoly<R, 10>>("dot",
                             [](const auto& p) {
                               if constexpr (kSplits && sizeof(typename R::Lane) == 2) {
                                 return Part<NttPoly<R>>(p, 0) * Part<NttPoly<R>>(p, R::kN);
                               } else {
                                 return Dot(Part<Row>(p, 0), Multiplier(Part<Row>(p, Row::kSize)));
                               }
                             }),
      Make<Wider>("reduce", R::kQ, 0, -R::kLimit, R::kLimit,
                  [](const auto& x) { return Map([](auto v) { return R::Reduce(v); }, x); }),
      OnRing<Poly<Ring<256, R::kQ>, 2>>("multiply", [](const auto& p) {
        return Map([](auto a, auto b) { return R::MulReduced(a, b); }, Part<Wider>(p, 0),
                   Part<Wider>(p, 256));
      })};
}

template <int32_t kQ, int32_t kP>
constexpr auto RoundingKernels() {
  using P = Poly<Ring<256, kQ>>;
  return std::array{
      Make<P>("round", kQ, kP, 1 - kQ, kQ - 1, [](const P& p) { return Round<kP>(p); }),
      Make<P>("lift", kQ, kP, 0, kP - 1, [](const P& p) { return Lift<kP>(p); })};
}

template <typename T, int kWidth>
constexpr auto PackingKernels() {
  using Values = Lanes<T, 256>;
  return std::array{
      Make<Values>("pack", 0, kWidth, std::numeric_limits<T>::min(), std::numeric_limits<T>::max(),
                   [](const Values& x) { return Packed<kWidth>(x); }),
      OnBytes<32 * kWidth>(sizeof(T) == 2 ? "unpack16" : "unpack32", kWidth,
                           [](const auto& x) { return Unpack<kWidth, Values>(x); })};
}

template <typename T, int kEta>
constexpr Kernel CbdKernel() {
  return OnBytes<64 * kEta>(sizeof(T) == 2 ? "cbd16" : "cbd32", kEta,
                            [](const auto& x) { return Cbd<kEta, Lanes<T, 256>>(x); });
}

// Values that were not reached are -1.
template <int kWidth, int32_t kQ>
constexpr Kernel UniformKernel() {
  return OnBytes<42 * kWidth>("uniform", kQ, [](const auto& x) {
    Lanes<typename Modulus<kQ>::Lane, 256> out;
    for (auto& value : SampleUniformVartime<kWidth, kQ>(x, std::span(out.data(), 256))) value = -1;
    return out;
  });
}

constexpr HashFunction kFunctions[] = {kShake128, kShake256, kSha3With256, kSha3With512};
constexpr size_t kLongest = 352;  // Past two blocks of every function.

// Each hashes every prefix of its input, of the lengths that it takes, to 200 bytes.
template <int kFunction>
constexpr auto HashKernels() {
  return std::array{
      OnBytes<kLongest>("sponge", kFunction,
                        [](ByteView x) {
                          Buffer<kLongest * 200> out;
                          for (size_t size = 0; size < kLongest; ++size) {
                            Sponge sponge(kFunctions[kFunction]);
                            sponge.Absorb(x.first(size / 3));
                            sponge.Absorb(x.subspan(size / 3, size - size / 3));
                            sponge.Squeeze({&out[size * 200], size % 200});
                            sponge.Squeeze({&out[size * 200 + size % 200], 200 - size % 200});
                          }
                          return out;
                        }),
      OnBytes<kLongest>("batch", kFunction,
                        [](ByteView x) {
                          Buffer<kLongest * 200> out;
                          HashBatch batch;
                          for (size_t size = 0; size < kLongest; ++size) {
                            const size_t key = size / 24 * 8;
                            const size_t words = size / 8 * 8;
                            batch.Add({&out[size * 200], 200}, kFunctions[kFunction], x.first(key),
                                      x.subspan(key, words - key), x.subspan(words, size % 8));
                          }
                          batch.Run();
                          return out;
                        }),
      OnBytes<kLongest * FourSponges::kSponges>("four_sponges", kFunction, [](ByteView x) {
        Buffer<200 * FourSponges::kSponges> out;
        FourSponges sponges(kFunctions[kFunction]);
        sponges.AbsorbInEach(x.first(32));
        sponges.AbsorbInterleaved(x);
        sponges.Finish(x.first(2));
        sponges.SqueezeInterleaved(std::span(out).first(32));
        sponges.SqueezeInterleaved(std::span(out).subspan(32));
        return out;
      })};
}

// On kCount states, whose words are interleaved.
template <size_t kCount>
constexpr Kernel PermutationKernel() {
  using Words = Lanes<uint64_t, kCount * kStateWords>;
  return Make<Words>("keccak", 0, kCount, INT64_MIN, INT64_MAX, [](const Words& in) {
    Words words = in;
    if constexpr (kCount == 1 || kCount == kWays) {
      Permute(words);
    } else {
      States states;
      states.fill(0);
      const auto place = [](size_t i) { return i / kCount * kWays + i % kCount; };
      for (size_t i = 0; i < words.size(); ++i) states[place(i)] = words[i];
      Permute(states, (1 << kCount) - 1);
      for (size_t i = 0; i < words.size(); ++i) words[i] = states[place(i)];
    }
    return words;
  });
}

template <size_t... kSizes>
constexpr auto Concatenate(const std::array<Kernel, kSizes>&... lists) {
  std::array<Kernel, (kSizes + ...)> all{};
  auto next = all.begin();
  ((next = std::copy(lists.begin(), lists.end(), next)), ...);
  return all;
}

// What hashing and ML-KEM use.
constexpr auto kOnEveryBackend = Concatenate(
    std::array{PermutationKernel<1>(), PermutationKernel<4>()}, HashKernels<0>(), HashKernels<1>(),
    HashKernels<2>(), HashKernels<3>(), RingKernels<Ring<256, 3329, 17, 7>>(),
    std::array{CbdKernel<int16_t, 2>(), CbdKernel<int16_t, 3>(), UniformKernel<12, 3329>()},
    RoundingKernels<3329, 2>(), RoundingKernels<3329, 16>(), RoundingKernels<3329, 32>(),
    RoundingKernels<3329, 1024>(), RoundingKernels<3329, 2048>(), PackingKernels<int16_t, 1>(),
    PackingKernels<int16_t, 4>(), PackingKernels<int16_t, 5>(), PackingKernels<int16_t, 10>(),
    PackingKernels<int16_t, 11>(), PackingKernels<int16_t, 12>());

#ifdef PQKX_IS_BASE_BACKEND
// Polynomial `index` of those that follow one another in the input.
template <size_t kN>
CyclicPoly<kN> Cyclic(const auto& input, size_t index) {
  CyclicPoly<kN> p;
  std::memcpy(p.data(), &input[index * kN], kN * sizeof(int16_t));
  p.ClearFrom(kN);
  return p;
}

template <size_t kN>
constexpr auto CyclicKernels() {
  using One = Lanes<int16_t, kN>;
  return std::array{
      Make<Lanes<int16_t, 2 * kN>>(
          "cyclic_product", 0, kN, INT16_MIN, INT16_MAX,
          [](const auto& x) { return Cyclic<kN>(x, 0) * Cyclic<kN>(x, 1); }),
      Make<One>("cyclic_inverse_phi", 3, kN, -1, 1,
                [](const One& x) {
                  return InvertModPrime<3, Quotient::kPhi>(Mod3(ModPhi(Cyclic<kN>(x, 0))));
                }),
      Make<One>("cyclic_inverse_whole", 1 << 13, kN, INT16_MIN, INT16_MAX, [](const One& x) {
        return ModPowerOfTwo<13>(InvertModPowerOfTwo<13, Quotient::kXnMinusOne>(Cyclic<kN>(x, 0)));
      })};
}

constexpr auto OrderingKernels() {
  using Keys = Lanes<int32_t, 512>;
  return std::array{
      Make<Keys>("sort", 0, 512, INT32_MIN, INT32_MAX, [](const Keys& x) { return Sorted(x); }),
      Make<Lanes<int16_t, 1024>>("bit_reverse", 0, 10, INT16_MIN, INT16_MAX,
                                 [](const auto& x) { return BitReverse(x); }),
      Make<Lanes<int16_t, 256>>("mod3", 0, 3, 1 - (1 << 14), (1 << 14) - 1, [](const auto& x) {
        return Map([](I16 v) { return Barrett<3>(v); }, x);
      })};
}

using FermatRing = Ring<1024, 65537, 33>;

constexpr auto kAll = Concatenate(
    kOnEveryBackend, RingKernels<Ring<1024, 12289, 7>>(), RingKernels<FermatRing>(),
    RingKernels<Ring<256, 8380417, 1753>>(),
    std::array{OnRing<NttPoly<FermatRing>>("invert", [](const auto& p) { return Invert(p); }),
               Make<Lanes<int16_t, 256>>(
                   "reduce", 257, 0, INT16_MIN, INT16_MAX - 128,
                   [](const auto& x) { return Map([](I16 v) { return Fmma<257>(v); }, x); }),
               CbdKernel<int16_t, 8>(), CbdKernel<int32_t, 2>(), CbdKernel<int32_t, 3>(),
               CbdKernel<int32_t, 4>(), CbdKernel<int32_t, 16>(), UniformKernel<24, 8380417>()},
    CyclicKernels<701>(), OrderingKernels(), RoundingKernels<8380417, 4159>(),
    PackingKernels<int16_t, 15>(), PackingKernels<int32_t, 1>(), PackingKernels<int32_t, 2>(),
    PackingKernels<int32_t, 13>(), PackingKernels<int32_t, 16>());
#else
constexpr auto kAll = kOnEveryBackend;
#endif

}  // namespace

extern constinit const test::KernelSet kKernels{PQKX_BACKEND_NAME, kAll};

}  // namespace pqkx::PQKX_BACKEND
