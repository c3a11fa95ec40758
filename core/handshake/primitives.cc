#include "handshake/primitives.h"

#include <openssl/evp.h>
#include <openssl/sha.h>

#include <algorithm>
#include <memory>
#include <stdexcept>

#include "common/declassify.h"

namespace pqkx::noise {
namespace {

template <typename T>
T Require(T result) {
  if (!result) throw std::runtime_error("OpenSSL cannot run ChaCha20-Poly1305");
  return result;
}

// OpenSSL's EVP layer allocates and looks names up at each call, which for HKDF's short inputs
// costs several times what the hashing does. These older functions run the same assembly.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
class Hash {
 public:
  explicit Hash(ByteView start = {}) {
    SHA256_Init(&context_.Expose());
    SHA256_Update(&context_.Expose(), start.data(), start.size());
  }

  // It may be finished again, with another end.
  void Finish(Concatenation end, Digest& out) const {
    Secret<SHA256_CTX> copy;
    copy.Expose() = context_.Expose();
    for (const ByteView part : end) SHA256_Update(&copy.Expose(), part.data(), part.size());
    SHA256_Final(out.data(), &copy.Expose());
  }

 private:
  Secret<SHA256_CTX> context_;
};
#pragma GCC diagnostic pop

// RFC 2104. The key is hashed once, for any number of messages.
class Hmac {
 public:
  explicit Hmac(ByteView key)
      : inner_(Padded(key, 0x36).Expose()), outer_(Padded(key, 0x5c).Expose()) {}

  Key Of(Concatenation message) const {
    Key code;
    inner_.Finish(message, code.Expose());
    outer_.Finish({code.Expose()}, code.Expose());
    return code;
  }

 private:
  static Secret<std::array<uint8_t, SHA256_CBLOCK>> Padded(ByteView key, uint8_t pad) {
    Secret<std::array<uint8_t, SHA256_CBLOCK>> block;
    std::ranges::copy(key, block.Expose().begin());
    for (uint8_t& byte : block.Expose()) byte ^= pad;
    return block;
  }

  Hash inner_;
  Hash outer_;
};

// It wipes its key when freed, which is why none is kept between calls.
using CipherContext = std::unique_ptr<EVP_CIPHER_CTX, void (*)(EVP_CIPHER_CTX*)>;

// Runs the cipher over `in`, and leaves the tag to the caller.
CipherContext RunCipher(bool encrypt, const Cipher& with, Concatenation associated, ByteView in,
                        uint8_t* out) {
  static const EVP_CIPHER* const cipher =
      Require(EVP_CIPHER_fetch(nullptr, "ChaCha20-Poly1305", nullptr));
  CipherContext context(Require(EVP_CIPHER_CTX_new()), EVP_CIPHER_CTX_free);
  Require(EVP_CipherInit_ex2(context.get(), cipher, with.key.data(), with.nonce.data(),
                             encrypt ? 1 : 0, nullptr));
  const auto update = [&](uint8_t* to, ByteView from) {
    int size = 0;
    if (!from.empty())
      Require(EVP_CipherUpdate(context.get(), to, &size, from.data(), from.size()));
  };
  for (const ByteView part : associated) update(nullptr, part);
  update(out, in);
  return context;
}

// A stream cipher has no last block, but OpenSSL wants somewhere to put one.
bool FinishCipher(EVP_CIPHER_CTX* context) {
  uint8_t unused = 0;
  int size = 0;
  return EVP_CipherFinal_ex(context, &unused, &size) == 1;
}

std::array<uint8_t, kNonceSize> NonceOf(uint64_t counter) {
  std::array<uint8_t, kNonceSize> nonce{};
  for (size_t i = 0; i < 8; ++i) nonce[4 + i] = static_cast<uint8_t>(counter >> (8 * i));
  return nonce;
}

}  // namespace

Digest Sha256(Concatenation parts) {
  Digest digest;
  Hash().Finish(parts, digest);
  return digest;
}

Key HkdfExtract(ByteView salt, Concatenation input) { return Hmac(salt).Of(input); }

void HkdfExpand(const Key& key, ByteView info, std::span<uint8_t> out) {
  const Hmac hmac(key.Expose());
  Key block;
  for (uint8_t counter = 1; !out.empty(); ++counter) {
    const ByteView previous = counter == 1 ? ByteView() : block.Expose();
    block = hmac.Of({previous, info, {&counter, 1}});
    const size_t size = std::min(out.size(), kHashSize);
    std::copy_n(block.Expose().begin(), size, out.begin());
    out = out.subspan(size);
  }
}

void Cipher::Encrypt(Concatenation associated, ByteView plaintext,
                     std::span<uint8_t> sealed) const {
  const auto context = RunCipher(true, *this, associated, plaintext, sealed.data());
  Require(FinishCipher(context.get()));
  Require(EVP_CIPHER_CTX_ctrl(context.get(), EVP_CTRL_AEAD_GET_TAG, kTagSize,
                              &sealed[plaintext.size()]) > 0);
  Declassify(ByteView(sealed));
}

bool Cipher::Decrypt(Concatenation associated, ByteView sealed,
                     std::span<uint8_t> plaintext) const {
  const auto context =
      RunCipher(false, *this, associated, sealed.first(plaintext.size()), plaintext.data());
  std::array<uint8_t, kTagSize> tag;
  std::ranges::copy(sealed.last(kTagSize), tag.begin());
  Require(EVP_CIPHER_CTX_ctrl(context.get(), EVP_CTRL_AEAD_SET_TAG, kTagSize, tag.data()) > 0);
  return FinishCipher(context.get());
}

void Seal(const Key& key, uint64_t nonce, ByteView associated, ByteView plaintext, Bytes& out) {
  const size_t start = out.size();
  out.resize(start + plaintext.size() + kTagSize);
  Cipher{key.Expose(), NonceOf(nonce)}.Encrypt({associated}, plaintext,
                                               std::span(out).subspan(start));
}

std::optional<Bytes> Open(const Key& key, uint64_t nonce, ByteView associated, ByteView sealed) {
  if (sealed.size() < kTagSize) return std::nullopt;
  Bytes plaintext(sealed.size() - kTagSize);
  if (!Cipher{key.Expose(), NonceOf(nonce)}.Decrypt({associated}, sealed, plaintext)) {
    return std::nullopt;
  }
  Declassify(plaintext);  // A public key, a ciphertext or a request: hidden, but no key material.
  return plaintext;
}

}  // namespace pqkx::noise
