#include "core/curve/probe.h"

#if PQKX_VECTOR_BYTES

#include "curve/encoding.h"
#include "curve/ladder.h"

namespace pqkx::PQKX_BACKEND {
namespace curve {
namespace {

// The proof of the bounds can fail: for a limb too large to subtract, and for too wide a factor.
constexpr auto kTooLarge = Limbwise([](size_t i) { return LimbRange::UpTo(2 * LimbLimit(i)); });
static_assert(!Within(LadderStep(kTooLarge, kAnyFactor, Limb{}, Limb{}), kAnyElement));
constexpr auto kTooWide = Limbwise([](size_t i) { return LimbRange::UpTo(4 * LimbMask(i)); });
static_assert(!Within(CarryProduct(Product(kAnyFactor, kTooWide)), kAnyElement));

[[gnu::flatten]] void Probe(const test::CurveProbe::Limbs& numbers, const uint8_t* x1,
                            test::CurveProbe::Encoded& out) {
  auto points = Limbwise(
      [&](size_t i) { return Limb::Of([&](size_t lane) { return numbers[lane % 4][i]; }); });
  if (x1 != nullptr) {
    auto base = Constants<Limb>(0, 0, 1, 0);
    SetLane(base, 3, Decode(x1));
    points = LadderStep(points, base, Order<0, 1, 0, 1>(), Order<0, 1, 3, 2>());
  }
  for (size_t lane = 0; lane < 4; ++lane) Encode(LaneOf(CarryFactor(points), lane), out[lane]);
}

}  // namespace
}  // namespace curve

extern constinit const test::CurveProbe kCurveProbe{
    PQKX_BACKEND_NAME, curve::kLimbs, curve::LimbStart, curve::LimbLimit, curve::Probe};

}  // namespace pqkx::PQKX_BACKEND

#endif
