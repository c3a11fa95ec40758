#include "curve/x25519.h"

#if PQKX_VECTOR_BYTES

#include "curve/edwards.h"
#include "curve/encoding.h"
#include "curve/ladder.h"
#include "simd/lanes.h"

namespace pqkx::PQKX_BACKEND {
namespace curve {
namespace {

using Elements = Element<Limb>;

// A job for each quad.
using Jobs = const X25519Job* [kQuads];

struct Scalar {
  Scalar() = default;
  explicit Scalar(const uint8_t* from) {
    std::memcpy(bytes, from, sizeof bytes);
    bytes[0] &= 248;
    bytes[31] = (bytes[31] & 127) | 64;
  }

  uint8_t bytes[kX25519Bytes];
};

// The fraction x / z, in the low half of each quad.
[[gnu::noinline, gnu::flatten]] Elements MultiplyPoint(const Jobs& jobs) {
  Elements base = Constants<Limb>(0, 0, 1, 0);
  Elements points = Constants<Limb>(1, 0, 0, 1);
  Scalar scalars[kQuads];
  for (size_t quad = 0; quad < kQuads; ++quad) {
    const Number x1 = Decode(jobs[quad]->point);
    SetLane(base, 4 * quad + 3, x1);
    SetLane(points, 4 * quad + 2, x1);
    scalars[quad] = Scalar(jobs[quad]->scalar);
  }
  Limb previous{};
  for (size_t t = 255; t-- > 0;) {
    const Limb bit =
        Limb::Of([&](size_t lane) { return scalars[lane / 4].bytes[t / 8] >> t % 8 & 1; });
    const LaneMask keep = Equal(bit, previous);
    previous = bit;
    points = LadderStep(points, base, Choose(keep, Order<0, 1, 0, 1>(), Order<2, 3, 2, 3>()),
                        Choose(keep, Order<0, 1, 3, 2>(), Order<2, 3, 1, 0>()));
  }
  return points;  // The last bit is 0, so no swap remains.
}

[[gnu::noinline, gnu::flatten]] void AddTo(Elements& point, const Elements& addend,
                                           Limb subtract = Limb{}) {
  const Limb order = Choose(Equal(subtract, Limb{}), Order<0, 1, 2, 3>(), Order<1, 0, 2, 3>());
  point = Add(point, addend, order, Equal(subtract, Limb::Quad(2, 2, 2, 1)));
}

[[gnu::noinline, gnu::flatten]] Elements AddendOf(const Elements& point) { return Addend(point); }

void DoubleTimes(Elements& point, int times) {
  for (int i = 0; i < times; ++i) AddTo(point, AddendOf(point));
}

// 1 to 8 times 256^row times the base point B, in 40 KiB. Making it costs about eight keys.
class BaseTable {
 public:
  BaseTable() {
    // B has y = 4 / 5 and this x (RFC 7748, section 4.1).
    constexpr uint64_t kX[] = {0xc9562d608f25d51a, 0x692cc7609525a7b2, 0xc0a4e231fdd6dc5c,
                               0x216936d3cd6e53fe};
    Elements point = Constants<Limb>(1, 0, 1, 0);
    for (const size_t lane : {1, 3}) {
      SetLane(point, lane, Decode(reinterpret_cast<const uint8_t*>(kX)));
    }
    point = CarryProduct(SmallProduct(point, Limb::Quad(4, 5, 5, 4), {}));
    for (auto& row : rows_) {
      const Elements first = AddendOf(point);
      for (auto& entry : row) {
        if (&entry != row) AddTo(point, first);
        const Elements addend = AddendOf(point);
        for (size_t n = 0; n < 4 * kLimbs; ++n) entry[n / 4][n % 4] = addend[n / 4].raw[n % 4];
      }
      DoubleTimes(point, 5);
    }
  }

  // `multiple` is 0 to 8, and secret: the whole row is read.
  [[gnu::flatten]] Elements Find(size_t row, Limb multiple) const {
    Elements found = Constants<Limb>(1, 1, 2, 0);
    Limb candidate{};
    for (const auto& entry : rows_[row]) {
      candidate = candidate + Limb::Each(1);
      const LaneMask wanted = Equal(multiple, candidate);
      found = Limbwise([&](size_t i) { return Choose(wanted, LoadQuad(entry[i]), found[i]); });
    }
    return found;
  }

 private:
  alignas(64) LimbWord rows_[kX25519Bytes][8][kLimbs][4];
};

// The scalar in base 16, with digits from -8 to 8.
struct SignedDigits {
  SignedDigits() = default;
  explicit SignedDigits(const Scalar& scalar) {
    int carry = 0;
    for (size_t i = 0; i < 64; ++i) {
      const int sum = (scalar.bytes[i / 2] >> i % 2 * 4 & 15) + carry;
      carry = i == 63 ? 0 : (sum + 8) >> 4;
      asm("" : "+r"(carry));
      negative[i] = carry;
      magnitude[i] = ((sum - 16 * carry) ^ -carry) + carry;
    }
  }

  uint8_t magnitude[64];
  uint8_t negative[64];
};

// The odd digits are added first and multiplied by 16, so that they share the even ones' rows.
[[gnu::noinline]] Elements MultiplyBase(const Jobs& jobs) {
  static const BaseTable table;
  SignedDigits digits[kQuads];
  for (size_t quad = 0; quad < kQuads; ++quad) {
    digits[quad] = SignedDigits(Scalar(jobs[quad]->scalar));
  }
  Elements point = Constants<Limb>(1, 0, 1, 0);
  for (const size_t first : {1, 0}) {
    for (size_t i = first; i < 64; i += 2) {
      const Limb magnitude = Limb::Of([&](size_t lane) { return digits[lane / 4].magnitude[i]; });
      const Limb negative = Limb::Of([&](size_t lane) { return digits[lane / 4].negative[i]; });
      AddTo(point, table.Find(i / 2, magnitude), negative);
    }
    if (first == 1) DoubleTimes(point, 4);
  }
  return MontgomeryFraction(point);
}

// How many fractions are divided at once. Where halves cost apart, only the low one is worked out.
constexpr size_t kAtOnce = kHalvesApart ? 2 : Limb::kLanes;

// a^(2^squarings) * b.
template <typename L>
PQKX_INLINE constexpr Element<L> SquareAndMultiply(Element<L> a, int squarings,
                                                   const Element<L>& b) {
  const auto carry = [](const auto& columns) __attribute__((always_inline)) {
    return CarryFactor(CarryProduct(kHalvesApart ? Halves(columns, {}) : columns));
  };
  for (int i = 0; i < squarings; ++i) a = carry(Square(a));
  return carry(Product(a, b));
}
static_assert(Within(SquareAndMultiply(kAnyFactor, 0, kAnyFactor), kAnyFactor));
static_assert(Within(SquareAndMultiply(kAnyFactor, 2, kAnyFactor), kAnyFactor));

[[gnu::noinline, gnu::flatten]] Elements Raise(const Elements& a, int squarings,
                                               const Elements& b) {
  return SquareAndMultiply(a, squarings, b);
}

// x * z^(p - 2), which is 0 if z is. In binary, p - 2 is 250 ones and then 01011.
Elements Divide(const Elements& x, const Elements& z) {
  const Elements z_2 = Raise(z, 0, z);
  const Elements z_9 = Raise(z_2, 2, z);
  const Elements z_11 = Raise(z_9, 0, z_2);
  const Elements ones_5 = Raise(z_11, 1, z_9);
  const Elements ones_10 = Raise(ones_5, 5, ones_5);
  Elements power = Raise(ones_10, 10, ones_10);
  power = Raise(power, 20, power);
  const Elements ones_50 = Raise(power, 10, ones_10);
  power = Raise(ones_50, 50, ones_50);
  power = Raise(power, 100, power);
  power = Raise(power, 50, ones_50);
  power = Raise(power, 5, z_11);
  return Raise(power, 0, x);
}

// In: count <= kAtOnce.
[[gnu::noinline]] void RunTogether(const X25519Job* jobs, size_t count) {
  Elements x{};
  Elements z{};
  for (const bool of_base : {true, false}) {
    const X25519Job* alike[kAtOnce];
    size_t size = 0;
    for (size_t i = 0; i < count; ++i) {
      if ((jobs[i].point == nullptr) == of_base) alike[size++] = &jobs[i];
    }
    for (size_t first = 0; first < size; first += kQuads) {
      Jobs group;  // A spare quad repeats the first job.
      for (size_t quad = 0; quad < kQuads; ++quad) {
        group[quad] = alike[first + quad < size ? first + quad : first];
      }
      const Elements fractions = CarryFactor(of_base ? MultiplyBase(group) : MultiplyPoint(group));
      for (size_t quad = 0; quad < kQuads; ++quad) {
        SetLane(x, group[quad] - jobs, LaneOf(fractions, 4 * quad));
        SetLane(z, group[quad] - jobs, LaneOf(fractions, 4 * quad + 1));
      }
    }
  }
  const Elements results = Divide(x, z);
  for (size_t i = 0; i < count; ++i) Encode(LaneOf(results, i), jobs[i].result);
}

}  // namespace
}  // namespace curve

bool X25519(const X25519Job* jobs, size_t count) {
  for (size_t first = 0; first < count; first += curve::kAtOnce) {
    curve::RunTogether(jobs + first,
                       count - first < curve::kAtOnce ? count - first : curve::kAtOnce);
  }
  WipeStack<12 * 1024>();
  return true;
}

}  // namespace pqkx::PQKX_BACKEND

#endif
