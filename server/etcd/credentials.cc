#include "server/etcd/credentials.h"

#include <openssl/pem.h>

#include "common/config/private_file.h"
#include "pqkx/config/files.h"

namespace pqkx::server {
namespace {

constexpr size_t kLargestPemFile = 1 << 20;

// gRPC would only say that it has no channel.
template <typename T>
Result<std::shared_ptr<T>> ParsePem(const SecretBytes& text, const std::filesystem::path& path,
                                    T* (*read)(BIO*, T**, pem_password_cb*, void*),
                                    void (*free)(T*), std::string_view what) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> input(
      BIO_new_mem_buf(text.Expose().data(), text.size()), BIO_free);
  const auto no_passphrase = [](char*, int, int, void*) { return -1; };
  if (T* const parsed = input ? read(input.get(), nullptr, no_passphrase, nullptr) : nullptr) {
    return std::shared_ptr<T>(parsed, free);
  }
  return Error(Reason::kInvalidArgument, path.string(), " is not ", what);
}

Result<std::shared_ptr<X509>> ParseCertificate(const SecretBytes& text,
                                               const std::filesystem::path& path) {
  return ParsePem(text, path, PEM_read_bio_X509, X509_free, "a certificate in PEM");
}

}  // namespace

Result<std::shared_ptr<grpc::ChannelCredentials>> LoadEtcdCredentials(
    bool tls, const std::filesystem::path& folder) {
  if (!tls) return grpc::InsecureChannelCredentials();
  const auto authority_path = folder / "ca.pem";
  const auto certificate_path = folder / "cert.pem";
  const auto key_path = folder / "key.pem";
  if (!config::MayExist(authority_path)) {
    return Error(Reason::kNotFound, "for https, put the certificate of etcd's authority in ",
                 authority_path.string(), ", and this host's in cert.pem and key.pem beside it");
  }
  const SecretBytes authority = PQKX_TRY(config::ReadFile(authority_path, kLargestPemFile));
  PQKX_TRY(ParseCertificate(authority, authority_path));
  grpc::SslCredentialsOptions options{std::string(AsText(authority.Expose()))};
  if (!config::MayExist(certificate_path) && !config::MayExist(key_path)) {
    return grpc::SslCredentials(options);
  }

  const SecretBytes certificate = PQKX_TRY(config::ReadFile(certificate_path, kLargestPemFile));
  const SecretBytes key = PQKX_TRY(config::ReadFile(key_path, kLargestPemFile));
  PQKX_TRY(config::CheckPrivateToThisUser(key_path));
  const auto parsed_key = PQKX_TRY(ParsePem(key, key_path, PEM_read_bio_PrivateKey, EVP_PKEY_free,
                                            "a private key in PEM, without a passphrase"));
  const auto parsed_certificate = PQKX_TRY(ParseCertificate(certificate, certificate_path));
  if (X509_check_private_key(parsed_certificate.get(), parsed_key.get()) != 1) {
    return Error(Reason::kInvalidArgument, key_path.string(), " is not the key of ",
                 certificate_path.string());
  }
  options.pem_cert_chain = AsText(certificate.Expose());
  options.pem_private_key = AsText(key.Expose());
  auto credentials = grpc::SslCredentials(options);
  Wipe(options.pem_private_key.data(), options.pem_private_key.size());
  return credentials;
}

}  // namespace pqkx::server
