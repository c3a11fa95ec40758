#include "gateway/configuration.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include "cli/command.h"
#include "common/config/private_file.h"
#include "common/config/toml_reader.h"
#include "common/config/typed_text.h"
#include "pqkx/text.h"

namespace pqkx::gateway {
namespace {

namespace fs = std::filesystem;

// For TLS 1.2. Those with a certificate all have forward secrecy; SKIP names the last two.
constexpr const char* kTls12Ciphers =
    "EECDH+AESGCM:EECDH+CHACHA20:EDH+aRSA+AESGCM:EECDH+AES+SHA384:EECDH+AES+SHA256:"
    "DHE-PSK-AES256-GCM-SHA384:PSK-AES256-GCM-SHA384";

using Certificate = std::shared_ptr<X509>;

Result<SecretBytes> ReadSource(const fs::path& path, bool is_secret) {
  SecretBytes contents = PQKX_TRY(config::ReadConfigFile(path));
  if (is_secret) PQKX_TRY(config::CheckPrivate(path));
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
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  std::string_view text = AsText(file.Expose());
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  auto key = SecretFromHex(config::Trimmed(text));
  if (key && key->size() >= kMinKeyLength && key->size() <= kMaxKeyLength) return key;
  return Error(Reason::kInvalidArgument, "cannot use ", path.string(), "; expected ",
               2 * kMinKeyLength, " to ", 2 * kMaxKeyLength,
               " hex digits, as from `openssl rand -hex 32`");
}

// Where a context points to its Configuration. Asio takes the application data for its own.
int OwnerSlot() {
  static const int slot = SSL_CTX_get_ex_new_index(0, nullptr, nullptr, nullptr, nullptr);
  return slot;
}

// In TLS 1.3 OpenSSL would take the key too, but not say afterwards whose it was.
unsigned FindPreSharedKey(SSL* connection, const char* identity, uint8_t* out, unsigned room) {
  const auto& keys = static_cast<const Configuration*>(
                         SSL_CTX_get_ex_data(SSL_get_SSL_CTX(connection), OwnerSlot()))
                         ->pre_shared_keys;
  const auto found = keys.find(identity != nullptr ? identity : "");
  if (SSL_version(connection) != TLS1_2_VERSION || found == keys.end() ||
      found->second.size() > room) {
    return 0;
  }
  std::ranges::copy(found->second.Expose(), out);
  return found->second.size();
}

// No session is resumed, so each connection is judged by the files as they are then.
Result<std::shared_ptr<SSL_CTX>> NewTls(Configuration& owner) {
  std::shared_ptr<SSL_CTX> tls(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  if (!tls || SSL_CTX_set_min_proto_version(tls.get(), TLS1_2_VERSION) != 1 ||
      SSL_CTX_set_cipher_list(tls.get(), kTls12Ciphers) != 1) {
    return Error(Reason::kFailedPrecondition, "OpenSSL cannot serve TLS; check its configuration");
  }
  SSL_CTX_set_options(tls.get(), SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION |
                                     SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_CLEANSE_PLAINTEXT);
  SSL_CTX_set_session_cache_mode(tls.get(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(tls.get(), 0);
  SSL_CTX_set_dh_auto(tls.get(), 1);
  SSL_CTX_set_verify(tls.get(), SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  SSL_CTX_set_ex_data(tls.get(), OwnerSlot(), &owner);
  if (!owner.pre_shared_keys.empty()) SSL_CTX_set_psk_server_callback(tls.get(), FindPreSharedKey);
  return tls;
}

Result<std::string> CommonName(const X509& certificate) {
  const X509_NAME* subject = X509_get_subject_name(&certificate);
  const int first = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
  uint8_t* text = nullptr;
  int size = -1;
  if (first >= 0 && X509_NAME_get_index_by_NID(subject, NID_commonName, first) < 0) {
    size =
        ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, first)));
  }
  if (size < 0) return Error(Reason::kUnauthenticated, "the certificate needs one common name");
  std::string name(AsText({text, static_cast<size_t>(size)}));
  OPENSSL_free(text);
  return name;
}

}  // namespace

Result<Device> Configuration::Identify(const SSL& connection) const {
  Device device;
  if (const char* identity = SSL_get_psk_identity(&connection)) {
    device.name = identity;
  } else if (const X509* certificate = SSL_get0_peer_certificate(&connection)) {
    device = {PQKX_TRY(CommonName(*certificate)), true};
  }
  const auto local = settings.locals.find(device.name);
  if (local == settings.locals.end() || local->second.psk_file.empty() != device.has_certificate) {
    return Error(Reason::kUnauthenticated, "this gateway has no device with a certificate for ",
                 Quoted(device.name));
  }
  return device;
}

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
