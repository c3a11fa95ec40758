#include <algorithm>

#include "catalog/backends.h"
#include "catalog/scheme_kem.h"
#include "pqkx/mlwr.h"
#include "pqkx/text.h"

namespace pqkx {
namespace {

Result<std::unique_ptr<Kem>> FindEncryption(std::string_view name) {
  const auto backend = PQKX_TRY(ChosenBackend());
  const Family* family = RunnableBackends()[backend]->mlwr_encryption;
  if (family == nullptr) return Error(Reason::kNotFound, "the small build has no MLWR");
  for (const Scheme& scheme : family->sets) {
    if (ToLower(name) == scheme.facts.name) return MakeKem(*family, scheme);
  }
  return Error(Reason::kNotFound, Quoted(name), " is not an MLWR scheme; use mlwr-p1 to mlwr-p4");
}

}  // namespace

Result<Bytes> MlwrEncrypt(std::string_view scheme, ByteView public_key, ByteView message,
                          Random& random) {
  const auto encryption = PQKX_TRY(FindEncryption(scheme));
  if (message.size() != kMlwrMessageBytes) {
    return Error(Reason::kInvalidArgument, "the message is ", message.size(),
                 " bytes but MLWR encrypts exactly ", kMlwrMessageBytes);
  }
  SecretBytes coins(encryption->info().sizes.coins);
  std::ranges::copy(message, coins.Expose().begin());
  PQKX_TRY(random.Fill(coins.Expose().subspan(message.size())));
  ReplayRandom replay(coins.Expose());
  auto sent = PQKX_TRY(encryption->Encapsulate(public_key, replay));
  return std::move(sent.ciphertext);
}

Result<SecretBytes> MlwrDecrypt(std::string_view scheme, ByteView secret_key, ByteView ciphertext) {
  const auto encryption = PQKX_TRY(FindEncryption(scheme));
  return PQKX_TRY(encryption->ParseSecretKey(secret_key))->Decapsulate(ciphertext);
}

}  // namespace pqkx
