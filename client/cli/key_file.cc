// OpenSSL 3.0 knows nothing of ML-KEM, but reads and writes the two envelopes for any algorithm:
// SubjectPublicKeyInfo, which holds the raw public key, and PKCS#8, which holds
//
//   CHOICE { seed [0] IMPLICIT OCTET STRING, expandedKey OCTET STRING,
//            both SEQUENCE { seed OCTET STRING, expandedKey OCTET STRING } }
//
// X-Wing's draft uses the same envelopes, with the bare seed in PKCS#8.
#include "cli/key_file.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>
#include <openssl/x509.h>

#include <algorithm>
#include <array>
#include <optional>

#include "cli/age_key.h"
#include "common/config/pem.h"
#include "pqkx/catalog.h"
#include "pqkx/text.h"

namespace pqkx::cli {
namespace {

struct Algorithm {
  std::string_view scheme;
  const char* oid;
};

constexpr std::string_view kXWing = "x-wing";
constexpr auto kAlgorithms = std::to_array<Algorithm>({{"ml-kem-512", "2.16.840.1.101.3.4.4.1"},
                                                       {"ml-kem-768", "2.16.840.1.101.3.4.4.2"},
                                                       {"ml-kem-1024", "2.16.840.1.101.3.4.4.3"},
                                                       {kXWing, "1.3.6.1.4.1.62253.25722"}});

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

Error Refusal(const auto&... parts) { return Error(Reason::kInvalidArgument, parts...); }
Error CannotEncode() { return Error(Reason::kInternal, "OpenSSL could not encode the key"); }

ASN1_OBJECT* NewOid(const Kem& kem) {
  return OBJ_txt2obj(std::ranges::find(kAlgorithms, kem.name(), &Algorithm::scheme)->oid, 1);
}

Result<const Kem*> SchemeOf(const X509_ALGOR* algorithm) {
  const ASN1_OBJECT* oid = nullptr;
  int parameters = 0;
  X509_ALGOR_get0(&oid, &parameters, nullptr, algorithm);
  std::array<char, 80> text{};
  OBJ_obj2txt(text.data(), text.size(), oid, /*no_name=*/1);
  for (const Algorithm& known : kAlgorithms) {
    if (std::string_view(known.oid) != text.data()) continue;
    if (parameters != V_ASN1_UNDEF)
      return Refusal("it has parameters, which ", known.scheme, " does not");
    return FindKem(known.scheme);
  }
  OBJ_obj2txt(text.data(), text.size(), oid, /*no_name=*/0);
  return Refusal("it is a key for ", Quoted(text.data()),
                 "; in PEM or DER, pqkx reads only ML-KEM and X-Wing");
}

// Null unless all of `der` is one T.
template <typename T>
Owned<T> FromDer(ByteView der, T* (*decode)(T**, const uint8_t**, long), void (*free)(T*)) {
  const uint8_t* rest = der.data();
  Owned<T> value(decode(nullptr, &rest, std::ssize(der)), free);
  ERR_clear_error();
  if (rest != der.data() + der.size()) value.reset();
  return value;
}

template <typename T>
Result<SecretBytes> ToFile(const T* value, int (*encode)(const T*, uint8_t**), KeyFileFormat format,
                           const char* label) {
  SecretBytes der(std::max(encode(value, nullptr), 0));
  uint8_t* out = der.Expose().data();
  if (der.empty() || encode(value, &out) <= 0) return CannotEncode();
  return format == KeyFileFormat::kPem ? config::PemText(label, der.Expose()) : std::move(der);
}

struct Tag {
  int number;
  int group = V_ASN1_UNIVERSAL;
  bool constructed = false;
};
constexpr Tag kSeedTag{0, V_ASN1_CONTEXT_SPECIFIC};
constexpr Tag kOctetsTag{V_ASN1_OCTET_STRING};
constexpr Tag kSequenceTag{V_ASN1_SEQUENCE, V_ASN1_UNIVERSAL, true};

SecretBytes Tagged(Tag tag, ByteView first, ByteView second = {}) {
  const int size = first.size() + second.size();
  SecretBytes element(ASN1_object_size(tag.constructed, size, tag.number));
  uint8_t* out = element.Expose().data();
  ASN1_put_object(&out, tag.constructed, size, tag.number, tag.group);
  std::ranges::copy(second, std::ranges::copy(first, out).out);
  return element;
}

// If `rest` starts with such an element, moves past it and returns its contents.
std::optional<ByteView> TakeTagged(Tag tag, ByteView& rest) {
  const uint8_t* contents = rest.data();
  long size = 0;
  Tag found{};
  const int form = ASN1_get_object(&contents, &size, &found.number, &found.group, std::ssize(rest));
  ERR_clear_error();
  if (form != (tag.constructed ? V_ASN1_CONSTRUCTED : 0) || found.number != tag.number ||
      found.group != tag.group) {
    return std::nullopt;
  }
  rest = rest.subspan(contents - rest.data() + size);
  return ByteView(contents, size);
}

struct SecretParts {
  std::optional<ByteView> seed;
  std::optional<ByteView> expanded;
};

// Neither part, if it is damaged.
SecretParts SplitSecret(ByteView rest, const KemSizes& sizes) {
  // OpenSSL can also write the untagged forms of the standard's drafts.
  if (rest.size() == sizes.seed) return {.seed = rest};
  if (rest.size() == sizes.secret_key) return {.expanded = rest};

  SecretParts parts;
  if (auto both = TakeTagged(kSequenceTag, rest)) {
    parts = {TakeTagged(kOctetsTag, *both), TakeTagged(kOctetsTag, *both)};
    if (!parts.seed || !parts.expanded || !both->empty()) return {};
  } else if (parts.seed = TakeTagged(kSeedTag, rest); !parts.seed) {
    parts.expanded = TakeTagged(kOctetsTag, rest);
  }
  return rest.empty() ? parts : SecretParts();
}

// FIPS 203 lays the key out as s, ek, H(ek), z. Its own check of the hash leaves s unchecked, and
// a wrong s would quietly give wrong secrets. `copy` is ek again, where the file repeats it.
Result<std::unique_ptr<SecretKey>> ParseExpanded(const Kem& kem, ByteView bytes,
                                                 ByteView copy = {}) {
  auto key = PQKX_TRY(kem.ParseSecretKey(bytes));
  if (!IsMlKem(kem)) return key;
  const size_t size = kem.info().sizes.public_key;
  const ByteView public_key = bytes.last(size + 64).first(size);
  const Encapsulation trial = PQKX_TRY(kem.Encapsulate(public_key, SystemRandom()));
  const SecretBytes secret = PQKX_TRY(key->Decapsulate(trial.ciphertext));
  if (!ConstantTimeEqual(secret.Expose(), trial.secret.Expose()) ||
      (!copy.empty() && !std::ranges::equal(copy, public_key))) {
    return Refusal("the secret key does not match its own public key; restore it from a backup");
  }
  return key;
}

Result<std::unique_ptr<SecretKey>> ParseSecretChoice(const Kem& kem, ByteView choice) {
  const KemSizes& sizes = kem.info().sizes;
  const auto [seed, expanded] = SplitSecret(choice, sizes);
  if (!seed && expanded) {
    // liboqs puts the public key after it.
    const bool with_copy = expanded->size() == sizes.secret_key + sizes.public_key;
    const size_t size = with_copy ? sizes.secret_key : expanded->size();
    return ParseExpanded(kem, expanded->first(size), expanded->subspan(size));
  }
  if (!seed || seed->size() != sizes.seed) {
    return Refusal("it is damaged: it holds neither a seed nor an expanded key of ", kem.name());
  }
  ReplayRandom replay(*seed);
  KeyPair pair = PQKX_TRY(kem.Generate(replay));
  if (expanded && !ConstantTimeEqual(pair.secret_key->Serialize().Expose(), *expanded)) {
    return Refusal("its seed and its expanded key disagree; restore it from a backup");
  }
  return std::move(pair.secret_key);
}

Result<std::unique_ptr<SecretKey>> ParseRawSecret(const Kem& kem, ByteView file) {
  constexpr size_t kMlKemSeedSize = 64;
  if (file.size() != kMlKemSeedSize || file.size() == kem.info().sizes.secret_key)
    return ParseExpanded(kem, file);
  if (IsMlKem(kem)) return ParseSecretChoice(kem, file);
  return Refusal("it is 64 bytes but ", kem.name(), " needs ", kem.info().sizes.secret_key,
                 "; if it is a seed of ML-KEM, name its scheme, as with --scheme ml-kem-768");
}

// Nothing is set for raw bytes.
struct Envelope {
  void Read(ByteView der) {
    if (!public_key) public_key = FromDer(der, d2i_X509_PUBKEY, X509_PUBKEY_free);
    if (!certificate) certificate = FromDer(der, d2i_X509_AUX, X509_free);
    if (!request) request = FromDer(der, d2i_X509_REQ, X509_REQ_free);
    if (!secret_key) secret_key = FromDer(der, d2i_PKCS8_PRIV_KEY_INFO, PKCS8_PRIV_KEY_INFO_free);
    encrypted |= FromDer(der, d2i_X509_SIG, X509_SIG_free) != nullptr;
  }

  const X509_PUBKEY* FindPublicKey() const {
    if (public_key) return public_key.get();
    if (certificate) return X509_get_X509_PUBKEY(certificate.get());
    return request ? X509_REQ_get_X509_PUBKEY(request.get()) : nullptr;
  }

  Owned<X509_PUBKEY> public_key{nullptr, nullptr};
  Owned<X509> certificate{nullptr, nullptr};  // The first, which in a chain is the subject's.
  Owned<X509_REQ> request{nullptr, nullptr};
  Owned<PKCS8_PRIV_KEY_INFO> secret_key{nullptr, nullptr};
  bool encrypted = false;
  bool is_age = false;
};

// Raw bytes have one of the two sizes, of which the second is no larger.
Result<Envelope> OpenEnvelope(ByteView file, size_t raw_size, size_t least_raw_size) {
  Envelope envelope;
  if (file.size() == raw_size) return envelope;
  envelope.Read(file);
  const auto blocks = config::ReadPemBlocks(file);
  for (const config::PemBlock& block : blocks) envelope.Read(block.body.Expose());
  if (envelope.FindPublicKey() != nullptr || envelope.secret_key) return envelope;
  envelope.is_age = HoldsAgeKeys(file);
  if (envelope.is_age) return envelope;

  if (FromDer(file, d2i_PKCS12, PKCS12_free)) {
    return Refusal("it is PKCS#12; `openssl pkcs12 -in FILE -nodes` gives its keys in PEM");
  }
  if (envelope.encrypted) {
    return Refusal("it is encrypted; pipe `openssl pkey -in FILE` into --secret-key /dev/stdin");
  }
  if (!blocks.empty() && blocks[0].label != PEM_STRING_PUBLIC &&
      blocks[0].label != PEM_STRING_PKCS8INF) {
    return Refusal("it holds ", Quoted(blocks[0].label), ", not a 'PUBLIC KEY' or a 'PRIVATE KEY'");
  }
  if (AsText(file).find("-----BEGIN") != std::string_view::npos) {
    return Refusal("its PEM is damaged or cut short; copy it again, with its line breaks");
  }
  // A seed of 64 bytes is as long as the hex of a secret of 32, so text of that size is refused
  // too.
  PQKX_TRY(RefuseText(file, least_raw_size - 1));
  return envelope;
}

}  // namespace

bool IsMlKem(const Kem& kem) {
  return kem.name() != kXWing &&
         std::ranges::count(kAlgorithms, kem.name(), &Algorithm::scheme) > 0;
}

Result<Bytes> EncodePublicKey(const Kem& kem, ByteView key, KeyFileFormat format) {
  if (format == KeyFileFormat::kRaw) return Bytes(key.begin(), key.end());
  const Owned<X509_PUBKEY> info(X509_PUBKEY_new(), X509_PUBKEY_free);
  auto* copy = static_cast<uint8_t*>(OPENSSL_memdup(key.data(), key.size()));
  if (!info || copy == nullptr ||
      X509_PUBKEY_set0_param(info.get(), NewOid(kem), V_ASN1_UNDEF, nullptr, copy, key.size()) !=
          1) {
    OPENSSL_free(copy);
    return CannotEncode();
  }
  const SecretBytes file = PQKX_TRY(ToFile(info.get(), i2d_X509_PUBKEY, format, PEM_STRING_PUBLIC));
  return Bytes(file.Expose().begin(), file.Expose().end());
}

Result<SecretBytes> EncodeSecretKey(const Kem& kem, ByteView seed, const SecretKey& key,
                                    KeyFileFormat format, SecretForm form) {
  if (format == KeyFileFormat::kRaw) return key.Serialize();
  SecretBytes choice = form == SecretForm::kSeed ? Tagged(kSeedTag, seed)
                                                 : Tagged(kOctetsTag, key.Serialize().Expose());
  if (form == SecretForm::kBoth) {
    choice = Tagged(kSequenceTag, Tagged(kOctetsTag, seed).Expose(), choice.Expose());
  }
  // It takes the copy, and wipes it when it is freed.
  const Owned<PKCS8_PRIV_KEY_INFO> info(PKCS8_PRIV_KEY_INFO_new(), PKCS8_PRIV_KEY_INFO_free);
  auto* copy = static_cast<uint8_t*>(OPENSSL_memdup(choice.Expose().data(), choice.size()));
  if (!info || copy == nullptr ||
      PKCS8_pkey_set0(info.get(), NewOid(kem), 0, V_ASN1_UNDEF, nullptr, copy, choice.size()) !=
          1) {
    OPENSSL_clear_free(copy, choice.size());
    return CannotEncode();
  }
  return ToFile(info.get(), i2d_PKCS8_PRIV_KEY_INFO, format, PEM_STRING_PKCS8INF);
}

Result<DecodedKey<PublicKey>> DecodePublicKey(ByteView file, const Kem& raw_kem) {
  const size_t raw_size = raw_kem.info().sizes.public_key;
  const Envelope envelope = PQKX_TRY(OpenEnvelope(file, raw_size, raw_size));
  const Kem* kem = &raw_kem;
  SecretBytes recipient;
  if (envelope.is_age) {
    kem = PQKX_TRY(FindKem(kXWing));
    recipient = PQKX_TRY(DecodeAgeRecipient(file, *kem));
    file = recipient.Expose();
  } else if (const X509_PUBKEY* public_key = envelope.FindPublicKey()) {
    const uint8_t* bytes = nullptr;
    int size = 0;
    X509_ALGOR* algorithm = nullptr;
    X509_PUBKEY_get0_param(nullptr, &bytes, &size, &algorithm, public_key);
    kem = PQKX_TRY(SchemeOf(algorithm));
    file = ByteView(bytes, size);
  } else if (envelope.secret_key) {
    return Refusal(
        "it is a secret key; give its public key, which for ML-KEM is `openssl pkey -in FILE "
        "-pubout`");
  }
  auto key = PQKX_TRY(kem->ParsePublicKey(file));
  return DecodedKey<PublicKey>{kem, std::move(key)};
}

Result<DecodedKey<SecretKey>> DecodeSecretKey(ByteView file, const Kem& raw_kem) {
  const KemSizes& sizes = raw_kem.info().sizes;
  const size_t least_size = IsMlKem(raw_kem) ? sizes.seed : sizes.secret_key;
  const Envelope envelope = PQKX_TRY(OpenEnvelope(file, sizes.secret_key, least_size));
  if (envelope.is_age) {
    const Kem* kem = PQKX_TRY(FindKem(kXWing));
    const SecretBytes identity = PQKX_TRY(DecodeAgeIdentity(file, *kem));
    auto key = PQKX_TRY(kem->ParseSecretKey(identity.Expose()));
    return DecodedKey<SecretKey>{kem, std::move(key)};
  }
  if (!envelope.secret_key) {
    if (envelope.FindPublicKey() != nullptr) {
      return Refusal("it is a public key",
                     envelope.public_key ? "" : " in a certificate or a request for one",
                     "; give the secret key");
    }
    auto key = PQKX_TRY(ParseRawSecret(raw_kem, file));
    return DecodedKey<SecretKey>{&raw_kem, std::move(key)};
  }
  const uint8_t* bytes = nullptr;
  int size = 0;
  const X509_ALGOR* algorithm = nullptr;
  PKCS8_pkey_get0(nullptr, &bytes, &size, &algorithm, envelope.secret_key.get());
  const Kem* kem = PQKX_TRY(SchemeOf(algorithm));
  auto key = PQKX_TRY(ParseSecretChoice(*kem, ByteView(bytes, size)));
  return DecodedKey<SecretKey>{kem, std::move(key)};
}

Status RefuseText(ByteView file, size_t size) {
  if (file.size() <= size) return {};  // Text is longer than what it encodes.
  bool hex = true;
  bool base64 = true;
  for (const uint8_t byte : file) {  // Without a branch, since it may be a secret.
    const auto in = [](int value, int low, int high) -> int {
      return static_cast<unsigned>(value - low) <= static_cast<unsigned>(high - low);
    };
    const int blank = in(byte, '\t', '\r') | in(byte, ' ', ' ');
    hex &= (blank | in(byte, '0', ':') | in(byte | 0x20, 'a', 'f')) != 0;
    base64 &= (blank | in(byte, '+', '=') | in(byte, '_', '_') | in(byte | 0x20, 'a', 'z')) != 0;
  }
  if (!base64) return {};
  return Refusal("it is ", file.size(), " bytes of ", hex ? "hex" : "base64",
                 ", not raw bytes; decode it with `", hex ? "xxd -r -p" : "base64 -d", "`");
}

}  // namespace pqkx::cli
