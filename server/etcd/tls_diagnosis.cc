#include "server/etcd/tls_diagnosis.h"

#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <array>
#include <chrono>
#include <ctime>
#include <memory>
#include <thread>

namespace pqkx::server {
namespace {

struct TlsFindings {
  std::string authority;  // The path of ca.pem.
  std::string host;
  std::optional<std::string> fault;
  bool wants_certificate = false;
};

std::string CertificateTimeText(const ASN1_TIME* time) {
  tm utc{};
  std::array<char, 32> text{};
  ASN1_TIME_to_tm(time, &utc);
  strftime(text.data(), text.size(), "%F %T UTC", &utc);
  return text.data();
}

std::optional<std::string> FaultInDates(const X509* certificate, const std::string& name) {
  if (const ASN1_TIME* end = X509_get0_notAfter(certificate); X509_cmp_current_time(end) < 0) {
    return name + " has expired, on " + CertificateTimeText(end) + "; renew it";
  }
  if (const ASN1_TIME* start = X509_get0_notBefore(certificate); X509_cmp_current_time(start) > 0) {
    return name + " is not valid until " + CertificateTimeText(start) + "; check this host's clock";
  }
  return std::nullopt;
}

std::optional<std::string> FaultInChain(X509_STORE_CTX* chain, const TlsFindings& findings) {
  switch (const int error = X509_STORE_CTX_get_error(chain)) {
    case X509_V_ERR_CERT_HAS_EXPIRED:
    case X509_V_ERR_CERT_NOT_YET_VALID:
      return FaultInDates(X509_STORE_CTX_get_current_cert(chain),
                          X509_STORE_CTX_get_error_depth(chain) == 0
                              ? "etcd's certificate"
                              : "an authority in " + findings.authority + " or in etcd's chain");
    case X509_V_ERR_HOSTNAME_MISMATCH:
    case X509_V_ERR_IP_ADDRESS_MISMATCH:
      return "etcd's certificate is not for " + findings.host +
             "; put one of its names in the URL, or add this one to it";
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
    case X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE:
    case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
    case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
    case X509_V_ERR_CERT_SIGNATURE_FAILURE:
      return findings.authority +
             " did not sign etcd's certificate; put the authority that did in that file";
    default:
      return "etcd's certificate does not pass under " + findings.authority + ": " +
             X509_verify_cert_error_string(error);
  }
}

int NoteChain(X509_STORE_CTX* chain, void* argument) {
  auto& findings = *static_cast<TlsFindings*>(argument);
  if (X509_verify_cert(chain) == 1) return 1;
  findings.fault = FaultInChain(chain, findings);
  return 0;
}

// It ends the handshake, since there is no more to learn.
int NoteRequest(SSL* /*ssl*/, void* argument) {
  static_cast<TlsFindings*>(argument)->wants_certificate = true;
  return 0;
}

std::optional<std::string> FaultInOurs(const std::string& path) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> file(BIO_new_file(path.c_str(), "re"), BIO_free);
  const std::unique_ptr<X509, decltype(&X509_free)> certificate(
      file ? PEM_read_bio_X509(file.get(), nullptr, nullptr, nullptr) : nullptr, X509_free);
  if (!certificate) return "etcd asks for a certificate; put one in " + path + ", with key.pem";
  return FaultInDates(certificate.get(), path)
      .value_or("etcd does not accept " + path +
                "; have it signed by an authority in etcd's --trusted-ca-file");
}

}  // namespace

std::optional<std::string> DiagnoseTls(const client::Address& member,
                                       const std::filesystem::path& folder) {
  constexpr int kSeconds = 2;
  TlsFindings findings{.authority = (folder / "ca.pem").string(), .host = member.host};
  const std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> context(SSL_CTX_new(TLS_client_method()),
                                                                  SSL_CTX_free);
  if (!context || SSL_CTX_load_verify_file(context.get(), findings.authority.c_str()) != 1) {
    return std::nullopt;
  }
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_cert_verify_callback(context.get(), NoteChain, &findings);
  SSL_CTX_set_cert_cb(context.get(), NoteRequest, &findings);

  const std::unique_ptr<BIO, decltype(&BIO_free_all)> connection(BIO_new_ssl_connect(context.get()),
                                                                 BIO_free_all);
  SSL* ssl = nullptr;
  if (!connection || BIO_get_ssl(connection.get(), &ssl) != 1) return std::nullopt;
  SSL_set1_host(ssl, member.host.c_str());
  SSL_set_tlsext_host_name(ssl, member.host.c_str());
  BIO_set_conn_hostname(connection.get(), member.ToString().c_str());
  BIO_set_nbio(connection.get(), 1);
  // BIO_do_connect_retry would go on calling a member that refuses.
  const time_t give_up = time(nullptr) + kSeconds;
  while (BIO_do_handshake(connection.get()) <= 0 && BIO_should_retry(connection.get()) &&
         time(nullptr) < give_up) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  if (findings.fault || !findings.wants_certificate) return findings.fault;
  return FaultInOurs((folder / "cert.pem").string());
}

}  // namespace pqkx::server
