#include "gateway/configuration.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include "cli/command.h"
#include "common/config/plain_text.h"
#include "common/config/private_file.h"
#include "common/config/toml_reader.h"
#include "common/config/typed_text.h"
#include "gateway/tls.h"

namespace pqkx::gateway {
namespace {

namespace fs = std::filesystem;

using Certificate = std::shared_ptr<X509>;

Result<SecretBytes> ReadSource(const fs::path& path, bool is_secret) {
  SecretBytes contents = PQKX_TRY(config::ReadConfigFile(path));
  if (is_secret) PQKX_TRY(config::CheckPrivateToThisUser(path));
  return contents;
}

Error Unusable(const fs::path& path, std::string_view expected) {
  const char* cause = ERR_reason_error_string(ERR_peek_error());
  ERR_clear_error();
  return Error(Reason::kInvalidArgument, "cannot use ", path.string(), cause ? ": " : "",
               cause ? cause : "", "; expected ", expected);
}

std::shared_ptr<BIO> AsBio(const SecretBytes& pem) {
  return {BIO_new_mem_buf(pem.empty() ? "" : AsText(pem.Expose()).data(), pem.size()), BIO_free};
}

int NoPassphrase(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*data*/) { return -1; }

Result<std::vector<Certificate>> ParseCertificates(const SecretBytes& pem, const fs::path& path) {
  ERR_clear_error();
  const auto input = AsBio(pem);
  std::vector<Certificate> certificates;
  while (X509* next = PEM_read_bio_X509(input.get(), nullptr, NoPassphrase, nullptr)) {
    certificates.emplace_back(next, X509_free);
  }
  if (certificates.empty() || ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) {
    return Unusable(path, "certificates in PEM");
  }
  ERR_clear_error();
  return certificates;
}

// Changes nothing if it fails.
Status UseOwnPair(SSL_CTX& tls, const SecretBytes& chain_pem, const SecretBytes& key_pem,
                  const Settings& settings) {
  const auto chain = PQKX_TRY(ParseCertificates(chain_pem, settings.certificate));
  const std::shared_ptr<EVP_PKEY> key(
      PEM_read_bio_PrivateKey(AsBio(key_pem).get(), nullptr, NoPassphrase, nullptr), EVP_PKEY_free);
  if (!key) return Unusable(settings.private_key, "a private key in PEM, with no passphrase");
  const std::shared_ptr<STACK_OF(X509)> issuers(sk_X509_new_null(),
                                                [](auto* stack) { sk_X509_free(stack); });
  for (const Certificate& issuer : std::span(chain).subspan(1)) {
    sk_X509_push(issuers.get(), issuer.get());
  }
  if (SSL_CTX_use_cert_and_key(&tls, chain[0].get(), key.get(), issuers.get(), 1) != 1) {
    return Unusable(settings.certificate, "the certificate of " + settings.private_key.string());
  }
  return {};
}

Result<SecretBytes> ParsePreSharedKey(const SecretBytes& file, const fs::path& path) {
  const auto text = config::FileText(AsText(file.Expose()));
  if (!text) return Error(Reason::kInvalidArgument, path.string(), " ", text.error().message());
  auto key = SecretFromHex(config::Trimmed(*text));
  if (key && key->size() >= kMinKeyLength && key->size() <= kMaxKeyLength) return key;
  return Error(Reason::kInvalidArgument, "cannot use ", path.string(), "; expected ",
               2 * kMinKeyLength, " to ", 2 * kMaxKeyLength,
               " hex digits, as from `openssl rand -hex 32`");
}

}  // namespace

const Result<std::shared_ptr<const Configuration>>& ConfigurationFiles::Current() {
  if (!sources_.empty() && !HasChanged()) return current_;
  const bool is_first = sources_.empty();
  sources_.clear();
  current_ = Load();
  if (!is_first) {
    cli::Note(current_ ? "reloaded " + path_.string()
                       : "serving nobody until this is mended: " + current_.error().message());
  }
  return current_;
}

bool ConfigurationFiles::HasChanged() const {
  return std::ranges::any_of(sources_, [](const Source& source) {
    const Result<SecretBytes>& before = source.contents;
    const Result<SecretBytes> now = ReadSource(source.path, source.is_secret);
    if (now && before) return !ConstantTimeEqual(now->Expose(), before->Expose());
    return now || before || now.error().message() != before.error().message();
  });
}

Result<SecretBytes> ConfigurationFiles::Read(const fs::path& path, bool is_secret) {
  sources_.push_back({path, is_secret, ReadSource(path, is_secret)});
  const Result<SecretBytes>& contents = sources_.back().contents;
  if (!contents) return contents.error();
  return contents->Clone();
}

Result<std::shared_ptr<const Configuration>> ConfigurationFiles::Load() {
  auto loaded = std::make_shared<Configuration>();
  const SecretBytes toml = PQKX_TRY(Read(path_));
  loaded->settings = PQKX_TRY(ParseSettings(AsText(toml.Expose()), path_));
  for (const auto& [name, local] : loaded->settings.locals) {
    if (local.psk_file.empty()) continue;
    const SecretBytes file = PQKX_TRY(Read(local.psk_file, /*is_secret=*/true));
    loaded->pre_shared_keys[name] = PQKX_TRY(ParsePreSharedKey(file, local.psk_file));
  }
  loaded->tls = PQKX_TRY(NewTls(*loaded));
  if (!loaded->settings.client_ca.empty()) {
    PQKX_TRY(UseCertificates(*loaded->tls, loaded->settings));
  }
  for (const std::string& fault : SkipFaults(loaded->settings)) {
    cli::Note(path_.string() + ": " + fault);
  }
  return loaded;
}

Result<ConfigurationFiles::OwnPair> ConfigurationFiles::ReadOwnPair(const Settings& settings) {
  SecretBytes certificate = PQKX_TRY(Read(settings.certificate));
  SecretBytes private_key = PQKX_TRY(Read(settings.private_key, /*is_secret=*/true));
  return OwnPair{std::move(certificate), std::move(private_key)};
}

Status ConfigurationFiles::UseCertificates(SSL_CTX& tls, const Settings& settings) {
  const SecretBytes pem = PQKX_TRY(Read(settings.client_ca));
  const auto authorities = PQKX_TRY(ParseCertificates(pem, settings.client_ca));
  for (const Certificate& authority : authorities) {
    X509_STORE_add_cert(SSL_CTX_get_cert_store(&tls), authority.get());
    SSL_CTX_add_client_CA(&tls, authority.get());
  }
  // So the file may hold the CA that issues to devices, without a root that issues to others too.
  X509_STORE_set_flags(SSL_CTX_get_cert_store(&tls), X509_V_FLAG_PARTIAL_CHAIN);

  const auto use = [&](const OwnPair& pair) {
    return UseOwnPair(tls, pair.certificate, pair.private_key, settings);
  };
  Result<OwnPair> pair = ReadOwnPair(settings);
  Status used = pair ? use(*pair) : pair.error();
  if (used) own_pair_ = *std::move(pair);
  if (used || !own_pair_) return used;
  cli::Note("keeping the old certificate: " + used.error().message());
  return use(*own_pair_);
}

}  // namespace pqkx::gateway
