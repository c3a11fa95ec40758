#include "gateway/tls.h"

#include <arpa/inet.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <array>

#include "pqkx/text.h"

namespace pqkx::gateway {
namespace {

// A device that offers a pre-shared key's ciphers has such a key, and may have no certificate, so
// those come first. The last of each kind has no forward secrecy, but some routers have no other.
constexpr const char* kTls12Ciphers =
    "DHE-PSK-AES256-GCM-SHA384:DHE-PSK-AES256-CBC-SHA384:DHE-PSK-AES256-CBC-SHA:"
    "PSK-AES256-GCM-SHA384:"
    "EECDH+AESGCM:EECDH+CHACHA20:EDH+aRSA+AESGCM:EECDH+AES+SHA384:EECDH+AES+SHA256:AES256-SHA256";

// As a list that OpenSSL reads.
std::string CipherNames(const STACK_OF(SSL_CIPHER) * ciphers, auto is_wanted) {
  std::string names;
  for (int at = 0; at < sk_SSL_CIPHER_num(ciphers); ++at) {
    const SSL_CIPHER* cipher = sk_SSL_CIPHER_value(ciphers, at);
    if (!is_wanted(cipher)) continue;
    names.append(names.empty() ? "" : ":").append(SSL_CIPHER_get_name(cipher));
  }
  return names;
}

bool IsOfTls13(const SSL_CIPHER* cipher) { return SSL_CIPHER_get_kx_nid(cipher) == NID_kx_any; }

// A new context has the system's ciphers and oldest version, which a setter would replace.
bool NarrowPolicy(SSL_CTX* tls) {
  const std::string of_system =
      ":" + CipherNames(SSL_CTX_get_ciphers(tls), [](const SSL_CIPHER*) { return true; }) + ":";
  if (SSL_CTX_set_cipher_list(tls, kTls12Ciphers) != 1) return false;
  const std::string of_both = CipherNames(SSL_CTX_get_ciphers(tls), [&](const SSL_CIPHER* cipher) {
    const std::string name = SSL_CIPHER_get_name(cipher);
    return !IsOfTls13(cipher) && of_system.find(":" + name + ":") != std::string::npos;
  });
  const long oldest = std::max<long>(SSL_CTX_get_min_proto_version(tls),
                                     of_both.empty() ? TLS1_3_VERSION : TLS1_2_VERSION);
  return SSL_CTX_set_min_proto_version(tls, oldest) == 1 &&
         (of_both.empty() || SSL_CTX_set_cipher_list(tls, of_both.c_str()) == 1);
}

// Where a context points to its Configuration. Asio takes the application data for its own.
int OwnerSlot() {
  static const int slot = SSL_CTX_get_ex_new_index(0, nullptr, nullptr, nullptr, nullptr);
  return slot;
}

// Empty if the device has none.
ByteView PreSharedKey(const SSL* connection, std::string_view device) {
  const auto& keys = static_cast<const Configuration*>(
                         SSL_CTX_get_ex_data(SSL_get_SSL_CTX(connection), OwnerSlot()))
                         ->pre_shared_keys;
  const auto found = keys.find(std::string(device));
  return found == keys.end() ? ByteView() : found->second.Expose();
}

// OpenSSL falls back on this in TLS 1.3, where it would not say afterwards whose key it took.
unsigned FindTls12Key(SSL* connection, const char* identity, uint8_t* out, unsigned room) {
  const ByteView key = PreSharedKey(connection, identity != nullptr ? identity : "");
  if (SSL_version(connection) != TLS1_2_VERSION || key.size() > room) return 0;
  std::ranges::copy(key, out);
  return key.size();
}

// The session carries the device's name. OpenSSL adopts it only once the device has proven the key.
int FindTls13Key(SSL* connection, const uint8_t* identity, size_t size, SSL_SESSION** session) {
  const ByteView key = PreSharedKey(connection, AsText({identity, size}));
  std::unique_ptr<SSL_SESSION, decltype(&SSL_SESSION_free)> made(nullptr, SSL_SESSION_free);
  if (!key.empty()) {
    made.reset(SSL_SESSION_new());
    if (!made || SSL_SESSION_set1_master_key(made.get(), key.data(), key.size()) != 1 ||
        SSL_SESSION_set_cipher(made.get(), SSL_get_pending_cipher(connection)) != 1 ||
        SSL_SESSION_set_protocol_version(made.get(), TLS1_3_VERSION) != 1 ||
        SSL_SESSION_set1_ticket_appdata(made.get(), identity, size) != 1) {
      return 0;
    }
  }
  *session = made.release();
  return 1;
}

uint16_t TwoBytes(const uint8_t* bytes) { return bytes[0] << 8 | bytes[1]; }

// In TLS 1.3 a device ties its key to one hash, though it may offer suites with others, and OpenSSL
// picks the suite first. The hash shows in the length of the key's binder (RFC 8446, 4.2.11).
int PrepareForTls13Key(SSL* connection, int* /*alert*/, void* /*data*/) {
  const uint8_t* offer = nullptr;
  size_t size = 0;
  if (SSL_client_hello_get0_ext(connection, TLSEXT_TYPE_psk, &offer, &size) != 1 || size < 2) {
    return SSL_CLIENT_HELLO_SUCCESS;
  }
  // The identities and then the binders are each a list after two bytes of length.
  const size_t first_binder = 2 + TwoBytes(offer) + 2;
  const int hash_size = first_binder < size ? offer[first_binder] : 0;
  const uint8_t* offered = nullptr;
  const size_t offered_size = SSL_client_hello_get0_ciphers(connection, &offered);
  const std::string suites =
      CipherNames(SSL_get_ciphers(connection), [&](const SSL_CIPHER* cipher) {
        bool is_offered = false;
        for (size_t at = 0; at + 1 < offered_size; at += 2) {
          is_offered |= TwoBytes(offered + at) == SSL_CIPHER_get_protocol_id(cipher);
        }
        return is_offered && IsOfTls13(cipher) &&
               EVP_MD_get_size(SSL_CIPHER_get_handshake_digest(cipher)) == hash_size;
      });
  // With none the key is useless, but the device may still have a certificate.
  if (suites.empty()) return SSL_CLIENT_HELLO_SUCCESS;
  SSL_set_psk_find_session_callback(connection, FindTls13Key);
  return SSL_set_ciphersuites(connection, suites.c_str()) == 1 ? SSL_CLIENT_HELLO_SUCCESS
                                                               : SSL_CLIENT_HELLO_ERROR;
}

std::optional<std::string> ProvenPskIdentity(const SSL& connection) {
  if (const char* identity = SSL_get_psk_identity(&connection)) return identity;
  void* identity = nullptr;
  size_t size = 0;
  SSL_SESSION_get0_ticket_appdata(SSL_get_session(&connection), &identity, &size);
  if (size == 0) return std::nullopt;
  return std::string(static_cast<const char*>(identity), size);
}

// Empty unless there is exactly one.
std::string CommonName(const X509* certificate) {
  const X509_NAME* subject = X509_get_subject_name(certificate);
  const int first = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
  if (first < 0 || X509_NAME_get_index_by_NID(subject, NID_commonName, first) >= 0) return "";
  uint8_t* text = nullptr;
  const int size =
      ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, first)));
  std::string name(AsText({text, static_cast<size_t>(std::max(size, 0))}));
  OPENSSL_free(text);
  return name;
}

struct AlternativeName {
  bool Names(const std::string& device) const {
    return is_dns ? ToLower(text) == ToLower(device) : text == device;
  }

  std::string text;
  bool is_dns = false;
};

std::vector<AlternativeName> AlternativeNames(const X509* certificate) {
  const std::shared_ptr<GENERAL_NAMES> all(
      static_cast<GENERAL_NAMES*>(
          X509_get_ext_d2i(certificate, NID_subject_alt_name, nullptr, nullptr)),
      GENERAL_NAMES_free);
  std::vector<AlternativeName> names;
  for (int at = 0; at < sk_GENERAL_NAME_num(all.get()); ++at) {
    int type = 0;
    const auto* value = static_cast<const ASN1_STRING*>(
        GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(all.get(), at), &type));
    if (type != GEN_DNS && type != GEN_EMAIL && type != GEN_URI && type != GEN_IPADD) continue;
    const ByteView bytes(ASN1_STRING_get0_data(value), ASN1_STRING_length(value));
    if (type != GEN_IPADD) {
      names.push_back({std::string(AsText(bytes)), type == GEN_DNS});
    } else if (bytes.size() == sizeof(in_addr) || bytes.size() == sizeof(in6_addr)) {
      std::array<char, INET6_ADDRSTRLEN> text{};
      inet_ntop(bytes.size() == sizeof(in_addr) ? AF_INET : AF_INET6, bytes.data(), text.data(),
                text.size());
      names.push_back({text.data()});
    }
  }
  return names;
}

}  // namespace

// No session is resumed, so each connection is judged by the files as they are then.
Result<std::shared_ptr<SSL_CTX>> NewTls(Configuration& owner) {
  std::shared_ptr<SSL_CTX> tls(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  if (!tls || !NarrowPolicy(tls.get())) {
    return Error(Reason::kFailedPrecondition, "OpenSSL cannot serve TLS; check its configuration");
  }
  SSL_CTX_set_options(tls.get(), SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION |
                                     SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_CLEANSE_PLAINTEXT);
  SSL_CTX_set_session_cache_mode(tls.get(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(tls.get(), 0);
  SSL_CTX_set_dh_auto(tls.get(), 1);
  SSL_CTX_set_verify(tls.get(), SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  if (owner.pre_shared_keys.empty()) return tls;

  SSL_CTX_set_ex_data(tls.get(), OwnerSlot(), &owner);
  SSL_CTX_set_psk_server_callback(tls.get(), FindTls12Key);
  SSL_CTX_set_client_hello_cb(tls.get(), PrepareForTls13Key, nullptr);
  // A server that asks for certificates takes no session, and so no key in TLS 1.3, without this.
  const ByteView context = AsBytes("pqkx");
  SSL_CTX_set_session_id_context(tls.get(), context.data(), context.size());
  return tls;
}

Result<Device> Identify(const SSL& connection, const Settings& settings) {
  if (auto identity = ProvenPskIdentity(connection)) return Device{*std::move(identity)};
  const X509* certificate = SSL_get0_peer_certificate(&connection);
  if (certificate == nullptr) return Error(Reason::kUnauthenticated, "no certificate was sent");

  const std::string common = CommonName(certificate);
  const std::vector<AlternativeName> alternatives = AlternativeNames(certificate);
  std::vector<std::string> named;
  for (const auto& [name, local] : settings.locals) {
    if (!local.psk_file.empty()) continue;
    if (name == common) return Device{name, true};
    for (const AlternativeName& alternative : alternatives) {
      if (alternative.Names(name) && (named.empty() || named.back() != name)) named.push_back(name);
    }
  }
  if (named.size() == 1) return Device{named[0], true};
  if (named.size() > 1) {
    return Error(Reason::kUnauthenticated, "the certificate names both ", Quoted(named[0]), " and ",
                 Quoted(named[1]), "; give each device a certificate of its own");
  }
  return Error(Reason::kUnauthenticated, "this gateway has no device with a certificate for ",
               Quoted(common.empty() && !alternatives.empty() ? alternatives[0].text : common));
}

}  // namespace pqkx::gateway
