#include <oqs/oqs.h>

#include "pqkx/text.h"
#include "schemes/liboqs/revisions.h"
#include "schemes/liboqs/schemes.h"

namespace pqkx::liboqs {
namespace {

SignatureScheme SchemeOf(const std::shared_ptr<const OQS_SIG>& sig) {
  const auto generate = [sig](uint8_t* public_key, uint8_t* secret_key) {
    return sig->keypair(public_key, secret_key) == OQS_SUCCESS;
  };
  const auto sign = [sig](Bytes& signature, ByteView message, const uint8_t* secret_key) {
    size_t size = sig->length_signature;
    signature.resize(size);
    if (sig->sign(signature.data(), &size, message.data(), message.size(), secret_key) !=
        OQS_SUCCESS) {
      return false;
    }
    signature.resize(size);
    return true;
  };
  const auto verify = [sig](ByteView signature, ByteView message, const uint8_t* public_key) {
    return sig->verify(message.data(), message.size(), signature.data(), signature.size(),
                       public_key) == OQS_SUCCESS;
  };
  return {.name = std::string(kPrefix) + ToLower(sig->method_name),
          .nist_category = sig->claimed_nist_level,
          .superseded_by = Successor(sig->method_name, sig->alg_version),
          .public_key_bytes = sig->length_public_key,
          .secret_key_bytes = sig->length_secret_key,
          .signature_bytes = sig->length_signature,
          .generate = generate,
          .sign = sign,
          .verify = verify};
}

}  // namespace

std::vector<SignatureScheme> SignatureSchemes() {
  OQS_init();
  std::vector<SignatureScheme> schemes;
  for (int i = 0; i < OQS_SIG_alg_count(); ++i) {
    const std::shared_ptr<OQS_SIG> sig(OQS_SIG_new(OQS_SIG_alg_identifier(i)), OQS_SIG_free);
    // Since 0.15 each SLH-DSA comes a dozen times more, which differ only in a first hash.
    if (sig && std::string_view(sig->method_name).find("PREHASH") == std::string_view::npos)
      schemes.push_back(SchemeOf(sig));
  }
  return schemes;
}

}  // namespace pqkx::liboqs
