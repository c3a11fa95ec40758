// FrodoKEM in its standard, salted form. The matrix A would take up to 3.4 MiB, so it is generated
// and used four rows at a time.
#include "hash/batch.h"
#include "ring/matrix.h"
#include "ring/pack.h"
#include "schemes/families.h"
#include "schemes/openssl/aes.h"
#include "schemes/rivals/fujisaki_okamoto.h"

namespace pqkx::PQKX_BACKEND {
namespace {

struct FrodoParams {
  size_t n;
  int d, b;  // q = 2^d, and each entry of C carries b bits.
  HashFunction shake;
  int largest_error;
  int16_t table[12];  // T_chi, but for its last entry, which no sample exceeds.
};

// clang-format off
constexpr FrodoParams kFrodo640{640, 15, 2, kShake128, 12,
    {4643, 13363, 20579, 25843, 29227, 31145, 32103, 32525, 32689, 32745, 32762, 32766}};
constexpr FrodoParams kFrodo976{976, 16, 3, kShake256, 10,
    {5638, 15915, 23689, 28571, 31116, 32217, 32613, 32731, 32760, 32766}};
constexpr FrodoParams kFrodo1344{1344, 16, 4, kShake256, 6,
    {9142, 23462, 30338, 32361, 32725, 32765}};
// clang-format on

// Gen, in its two forms. Both fill a band with the rows of A from `first` on.

constexpr size_t kFrodoBandRows = 4;

template <size_t kN>
using FrodoBand = Matrix<kFrodoBandRows, kN>;

class FrodoAes {
 public:
  explicit FrodoAes(In<16> seed_a) : aes_(seed_a.data()) {}

  // Entries j to j + 7 of row i are the encryption of (i, j, 0, 0, 0, 0, 0, 0).
  template <size_t kN>
  void Fill(size_t first, FrodoBand<kN>& band) {
    for (size_t i = 0; i < kFrodoBandRows; ++i) {
#pragma GCC unroll 4
      for (size_t j = 0; j < kN; j += 8) {
        const uint64_t block[2] = {(first + i) | j << 16, 0};
        std::memcpy(band.Row(i) + j, block, sizeof block);
      }
    }
    aes_.EncryptBlocks(band.bytes().data(), band.kBytes);
  }

 private:
  openssl::Aes128 aes_;
};

class FrodoShake {
 public:
  explicit FrodoShake(In<16> seed_a) : seed_a_(seed_a) {}

  // Row i is SHAKE128(i || seed_A), with i in 16 bits.
  template <size_t kN>
  void Fill(size_t first, FrodoBand<kN>& band) {
    std::array<uint8_t, 18> inputs[kFrodoBandRows];
    HashBatch batch;
    for (size_t i = 0; i < kFrodoBandRows; ++i) {
      Join(Out<18>(inputs[i]), Tag(first + i, (first + i) >> 8), seed_a_);
      const auto [words, rest] = Split<16, 2>(In<18>(inputs[i]));
      batch.Add(band.bytes().subspan(2 * kN * i, 2 * kN), kShake128, words, {}, rest);
    }
    batch.Run();
  }

 private:
  In<16> seed_a_;
};

// Pack and Unpack: unlike the engine's, these put the high bit first. Eight entries are kD bytes.

template <int kD>
[[gnu::noinline]] void FrodoPack(const int16_t* entries, std::span<uint8_t> out) {
  for (uint8_t* to = out.data(); to != out.data() + out.size(); to += kD, entries += 8) {
    uint32_t pending = 0;
    Unroll<8>([&]<size_t kI>() {
      pending = pending << kD | (entries[kI] & ((1 << kD) - 1));
      for (size_t byte = kI * kD / 8; byte < (kI + 1) * kD / 8; ++byte) {
        to[byte] = pending >> ((kI + 1) * kD - 8 * (byte + 1));
      }
    });
  }
}

// Bits from kD on are garbage, which is zero modulo q.
template <int kD>
[[gnu::noinline]] void FrodoUnpack(ByteView in, int16_t* entries) {
  for (const uint8_t* from = in.data(); from != in.data() + in.size(); from += kD, entries += 8) {
    uint32_t pending = 0;
    Unroll<8>([&]<size_t kI>() {
      constexpr size_t kEnd = ((kI + 1) * kD + 7) / 8;
      for (size_t byte = (kI * kD + 7) / 8; byte < kEnd; ++byte)
        pending = pending << 8 | from[byte];
      entries[kI] = pending >> (8 * kEnd - (kI + 1) * kD);
    });
  }
}

// SampleMatrix, from the stream's next 16 bits for each entry: a sign, then a uniform number.
template <FrodoParams kP>
[[gnu::noinline, gnu::flatten]] void FrodoSample(Sponge& stream, std::span<uint8_t> matrix) {
  stream.Squeeze(matrix);
  for (size_t i = 0; i < matrix.size(); i += sizeof(I16)) {
    const I16 r = I16::Load(&matrix[i]);
    const I16 t = ShiftInZeros(r, 1);
    I16 e = 0;
    Unroll<kP.largest_error>([&]<size_t kZ>() { e = e - SignMask(I16(kP.table[kZ]) - t); });
    const I16 negative = SignMask(r << 15);
    ((e ^ negative) - negative).Store(&matrix[i]);
  }
}

template <FrodoParams kP, typename Gen>
struct FrodoKem {
  static constexpr size_t kN = kP.n;
  static constexpr size_t kNBar = 8;
  using Flat = Matrix<kNBar, kN>;
  using Tall = Matrix<kN, kNBar>;
  using Square = Matrix<kNBar, kNBar>;

  static constexpr size_t kSec = kP.b * kNBar * kNBar / 8;  // Bytes of u, s, k, pkh and ss.
  static constexpr size_t kSeedSe = 2 * kSec;
  static constexpr size_t kSalt = 2 * kSec;
  static constexpr size_t kC1Bytes = kP.d * kN * kNBar / 8;  // And of b.
  static constexpr size_t kC2Bytes = kP.d * kNBar * kNBar / 8;
  static constexpr KemSizes kSizes{.public_key = 16 + kC1Bytes,
                                   .secret_key = kSec + 16 + kC1Bytes + Flat::kBytes + kSec,
                                   .ciphertext = kC1Bytes + kC2Bytes + kSalt,
                                   .shared_secret = kSec,
                                   .seed = kSec + kSeedSe + 16,
                                   .coins = kSec + kSalt};

  struct PublicKey {
    Buffer<16> seed_a;
    Flat b_transposed;
    Buffer<kSec> hash;
  };
  struct SecretKey {
    Buffer<kSec> s;
    PublicKey pk;
    Buffer<kSizes.public_key> pk_bytes;
    Flat s_transposed;
  };

  // Calls `use(band, first)` for each band of A.
  static void StreamA(In<16> seed_a, auto use) {
    Gen gen(seed_a);
    FrodoBand<kN> band;
    for (size_t first = 0; first < kN; first += kFrodoBandRows) {
      gen.Fill(first, band);
      use(band, first);
    }
  }

  static void Generate(In<kSizes.seed> seed, SecretKey& sk, Out<kSizes.public_key> pk) {
    const auto [s, seed_se, z] = Split<kSec, kSeedSe, 16>(seed);
    HashInto(sk.pk.seed_a, kP.shake, z);
    Declassify(sk.pk.seed_a);
    Sponge r(kP.shake);
    r.Absorb(Tag(0x5f));
    r.Absorb(seed_se);
    Tall b;  // B = A S + E
    FrodoSample<kP>(r, sk.s_transposed.bytes());
    FrodoSample<kP>(r, b.bytes());
    StreamA(sk.pk.seed_a, [&](const auto& band, size_t first) {
      AddTimesTranspose(band, sk.s_transposed, b.Row(first));
    });
    const auto [seed_a, packed] = Split<16, kC1Bytes>(pk);
    Join(seed_a, sk.pk.seed_a);
    FrodoPack<kP.d>(b.data(), packed);
    TransposeInto(b, sk.pk.b_transposed);
    HashInto(sk.pk.hash, kP.shake, pk);
    Copy(pk, sk.pk_bytes);
    Copy(s, sk.s);
  }

  static Refusal Parse(In<kSizes.public_key> bytes, PublicKey& pk) {
    const auto [seed_a, packed] = Split<16, kC1Bytes>(bytes);
    Copy(seed_a, pk.seed_a);
    Tall b;
    FrodoUnpack<kP.d>(packed, b.data());
    TransposeInto(b, pk.b_transposed);
    HashInto(pk.hash, kP.shake, bytes);
    return kAccepted;
  }

  static Refusal Parse(In<kSizes.secret_key> bytes, SecretKey& sk) {
    const auto [s, pk, matrix, hash] = Split<kSec, kSizes.public_key, Flat::kBytes, kSec>(bytes);
    Declassify(pk);
    Declassify(hash);
    Parse(pk, sk.pk);
    if (Differ(hash, sk.pk.hash)) return kWrongKeyHash;
    Copy(s, sk.s);
    Copy(pk, sk.pk_bytes);
    Join(sk.s_transposed.bytes(), matrix);
    const auto too_large = [](I16 x) {
      return (x + kP.largest_error) | (I16(kP.largest_error) - x);
    };
    return Declassified(AnyNegative(too_large, sk.s_transposed)) ? kOutOfRange : kAccepted;
  }

  static void Serialize(const SecretKey& sk, Out<kSizes.secret_key> bytes) {
    Join(bytes, sk.s, sk.pk_bytes, sk.s_transposed.bytes(), sk.pk.hash);
  }

  // All of Encaps but its last hash. Returns k.
  static Buffer<kSec> Encrypt(const PublicKey& pk, In<kSec> u, In<kSalt> salt,
                              Out<kSizes.ciphertext> ct) {
    const auto derived = Hash<kSeedSe + kSec>(kP.shake, pk.hash, u, salt);
    const auto [seed_se, key] = Split<kSeedSe, kSec>(derived);
    Sponge r(kP.shake);
    r.Absorb(Tag(0x96));
    r.Absorb(seed_se);
    Flat s;
    Flat b;    // B' = S' A + E'
    Square v;  // V = S' B + E''
    FrodoSample<kP>(r, s.bytes());
    FrodoSample<kP>(r, b.bytes());
    FrodoSample<kP>(r, v.bytes());
    StreamA(pk.seed_a, [&](const auto& band, size_t first) { AddTimesBand(s, band, first, b); });
    AddTimesTranspose(s, pk.b_transposed, v.data());
    const auto encoded = Unpack<kP.b, Square>(u, [](I16 x) { return x << (kP.d - kP.b); });
    const auto [c1, c2, salt_out] = Split<kC1Bytes, kC2Bytes, kSalt>(ct);
    FrodoPack<kP.d>(b.data(), c1);
    FrodoPack<kP.d>(Map(std::plus(), v, encoded).data(), c2);
    Join(salt_out, salt);
    Buffer<kSec> k;
    Copy(key, k);
    return k;
  }

  // Decode(C - B' S). Apart from its caller, so that the two do not need stack space at once.
  [[gnu::noinline]] static Buffer<kSec> Decrypt(const SecretKey& sk, In<kC1Bytes> c1,
                                                In<kC2Bytes> c2) {
    Flat b;
    Square c;
    FrodoUnpack<kP.d>(c1, b.data());
    FrodoUnpack<kP.d>(c2, c.data());
    Square product;
    std::memset(product.data(), 0, product.kBytes);
    AddTimesTranspose(b, sk.s_transposed, product.data());
    constexpr int kShift = kP.d - kP.b;
    const auto round = [](I16 x, I16 y) { return (x - y + (1 << (kShift - 1))) >> kShift; };
    return Packed<kP.b>(Map(round, c, product));
  }

  static void Encapsulate(const PublicKey& pk, In<kSizes.coins> coins, Out<kSizes.ciphertext> ct,
                          Out<kSec> ss) {
    const auto [u, salt] = Split<kSec, kSalt>(coins);
    const auto k = Encrypt(pk, u, salt, ct);
    HashInto(ss, kP.shake, ct, k);
  }

  static Refusal Decapsulate(const SecretKey& sk, In<kSizes.ciphertext> ct, Out<kSec> ss) {
    const auto [c1, c2, salt] = Split<kC1Bytes, kC2Bytes, kSalt>(ct);
    Buffer<kSizes.ciphertext> again;
    auto k = Encrypt(sk.pk, Decrypt(sk, c1, c2), salt, again);
    Select(Differ(ct, again), sk.s, k, k);
    HashInto(ss, kP.shake, ct, k);
    return kAccepted;
  }
};

template <FrodoParams kP, typename Gen>
consteval Scheme DescribeFrodo(SchemeFacts facts) {
  facts.slow = true;
  return Describe<FrodoKem<kP, Gen>>(facts);
}

// Failure rates are the specification's. The method of docs/paper-schemes.md gives core-SVP bits
// of 141/128, 206/187 and 271/246, which the secrets of 128, 192 and 256 bits then cap.
constexpr Scheme kFrodoSets[] = {
    DescribeFrodo<kFrodo640, FrodoAes>(
        {"frodokem-640-aes", "NIST category 1", 128, 128, "2^-138.7"}),
    DescribeFrodo<kFrodo640, FrodoShake>(
        {"frodokem-640-shake", "NIST category 1", 128, 128, "2^-138.7"}),
    DescribeFrodo<kFrodo976, FrodoAes>(
        {"frodokem-976-aes", "NIST category 3", 192, 187, "2^-199.6"}),
    DescribeFrodo<kFrodo976, FrodoShake>(
        {"frodokem-976-shake", "NIST category 3", 192, 187, "2^-199.6"}),
    DescribeFrodo<kFrodo1344, FrodoAes>(
        {"frodokem-1344-aes", "NIST category 5", 256, 246, "2^-252.5"}),
    DescribeFrodo<kFrodo1344, FrodoShake>(
        {"frodokem-1344-shake", "NIST category 5", 256, 246, "2^-252.5"}),
};

}  // namespace

constinit const Family kFrodoFamily{
    "FrodoKEM", "Alkim and others, FrodoKEM, preliminary standardization proposal (2023)",
    kFrodoSets};

}  // namespace pqkx::PQKX_BACKEND
