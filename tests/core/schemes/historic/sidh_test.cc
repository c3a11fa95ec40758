// Compressed SIDH against SIKE, whose keys are the same ones uncompressed, and against bad keys.
#include <set>

#include "core/schemes/historic/schoolbook.h"

namespace pqkx::test {
namespace {

using testing::HasSubstr;

Bytes Shake256(const Bytes& in, size_t size) {
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> hash(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  Bytes out(size);
  EVP_DigestInit(hash.get(), EVP_shake256());
  EVP_DigestUpdate(hash.get(), in.data(), in.size());
  EVP_DigestFinalXOF(hash.get(), out.data(), size);
  return out;
}

bool BitAt(const Bytes& bytes, size_t i) { return bytes[i / 8] >> i % 8 & 1; }

// Where the fields of a compressed key start, in bits.
struct Layout {
  size_t scalar_bits;

  size_t b() const { return 2 * 751; }
  size_t c() const { return b() + scalar_bits; }
  size_t d() const { return c() + scalar_bits; }
  size_t swapped() const { return d() + scalar_bits; }

  Bytes Key(uint8_t a, uint8_t b_value, uint8_t c_value, uint8_t d_value) const {
    Bytes key(swapped() / 8 + 1);
    key[0] = a;
    for (const auto& [at, value] : {std::pair{b(), b_value}, {c(), c_value}, {d(), d_value}}) {
      for (size_t i = 0; i < 8; ++i) key[(at + i) / 8] |= (value >> i & 1) << (at + i) % 8;
    }
    return key;
  }
};
constexpr Layout kPublicKey{372};
constexpr Layout kCiphertext{379};

class Sidh : public testing::Test {
 protected:
  std::string RefusalOfKey(const Bytes& key) const { return Refusal(kem_.ParsePublicKey(key)); }
  std::string RefusalOfCiphertext(const Bytes& ciphertext) const {
    return Refusal(DecapsulateWith(kem_, Bytes(48, 1), ciphertext));
  }

  // SIKE's ciphertext ends with its message, masked by the secret of the uncompressed keys.
  // Returns whether each key has its basis swapped.
  std::pair<bool, bool> ExpectTheUncompressedSecret(uint8_t run) const {
    const Kem& sike = *FindKem("sike-p751").value();
    const Bytes scalar = run == 0 ? Bytes(48) : Shake256({run}, 48);
    const Bytes message(32, run);
    const Bytes original = GenerateFrom(sike, Bytes(32) + scalar).public_key;
    const Bytes masked = EncapsulateFrom(sike, original, message).ciphertext;
    Bytes secret(masked.end() - 32, masked.end());
    for (uint8_t& byte : secret) byte ^= run;

    const KeyPair pair = GenerateFrom(kem_, scalar);
    const Encapsulation sent =
        EncapsulateFrom(kem_, pair.public_key, Shake256(message + original, 47));
    EXPECT_EQ(Hex(sent.secret), ToHex(secret)) << int{run};
    EXPECT_EQ(Hex(pair.secret_key->Decapsulate(sent.ciphertext).value()), ToHex(secret))
        << int{run};
    return {BitAt(pair.public_key, kPublicKey.swapped()),
            BitAt(sent.ciphertext, kCiphertext.swapped())};
  }

  const Kem& kem_ = *FindKem("sidh-p751-compressed").value();
};

TEST_F(Sidh, HasTheSizesOfTheThesis) {
  EXPECT_EQ(kem_.info().sizes.public_key, 328);
  EXPECT_EQ(kem_.info().sizes.ciphertext, 330);
}

TEST_F(Sidh, AKeyCompressedAndDecompressedGivesTheSecretOfTheOriginal) {
  std::set<bool> keys;
  std::set<bool> ciphertexts;
  for (uint8_t run = 0; run < 30 && (keys.size() < 2 || ciphertexts.size() < 2); ++run) {
    const auto [key, ciphertext] = ExpectTheUncompressedSecret(run);
    keys.insert(key);
    ciphertexts.insert(ciphertext);
  }
  EXPECT_EQ(keys.size() + ciphertexts.size(), 4) << "each must be met swapped and not";
}

TEST_F(Sidh, RefusesACurveThatIsOrdinaryOrSingular) {
  for (const uint8_t a : {1, 2, 3, 5, 7}) {
    EXPECT_THAT(RefusalOfKey(kPublicKey.Key(a, 0, 0, 1)), HasSubstr("not supersingular"));
    EXPECT_THAT(RefusalOfCiphertext(kCiphertext.Key(a, 0, 0, 1)), HasSubstr("not supersingular"));
  }
}

TEST_F(Sidh, RefusesPointsThatAreNoBasis) {
  EXPECT_THAT(RefusalOfKey(Bytes(328)), HasSubstr("not a basis"));
  EXPECT_THAT(RefusalOfKey(kPublicKey.Key(6, 1, 3, 5)), HasSubstr("not a basis"));
  EXPECT_THAT(RefusalOfCiphertext(Bytes(330)), HasSubstr("not a basis"));
  EXPECT_THAT(RefusalOfCiphertext(kCiphertext.Key(6, 2, 5, 7)), HasSubstr("not a basis"));
  EXPECT_EQ(RefusalOfCiphertext(kCiphertext.Key(6, 2, 5, 8)), "ACCEPTED");
}

// Q is S, R + S and R in turn, which lie over the three points of order 2.
TEST_F(Sidh, TakesOnlyAKeyWhoseSecondPointLiesOverTheOrigin) {
  const std::array refusals{RefusalOfKey(kPublicKey.Key(6, 0, 0, 1)),
                            RefusalOfKey(kPublicKey.Key(6, 0, 1, 1)),
                            RefusalOfKey(kPublicKey.Key(6, 1, 1, 0))};
  EXPECT_THAT(refusals, testing::UnorderedElementsAre("ACCEPTED", HasSubstr("wrong order"),
                                                      HasSubstr("wrong order")));
}

TEST_F(Sidh, HasOneEncodingForAKey) {
  Bytes key = kPublicKey.Key(6, 0, 0, 1);
  key.back() |= 0x08;
  EXPECT_THAT(RefusalOfKey(key), HasSubstr("spare bits"));
  Bytes ciphertext = kCiphertext.Key(6, 0, 0, 1);
  ciphertext.back() |= 0x7f;  // The top of d.
  EXPECT_THAT(RefusalOfCiphertext(ciphertext), HasSubstr("out of range"));
}

}  // namespace
}  // namespace pqkx::test
