#include "common/config/pem.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include <memory>

namespace pqkx::config {
namespace {

using Bio = std::unique_ptr<BIO, decltype(&BIO_free)>;

}  // namespace

std::vector<PemBlock> ReadPemBlocks(ByteView text) {
  constexpr unsigned kFlags = PEM_FLAG_SECURE | PEM_FLAG_EAY_COMPATIBLE;  // Allows trailing blanks.
  const Bio bio(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free);
  std::vector<PemBlock> blocks;
  char* label = nullptr;
  char* header = nullptr;
  unsigned char* body = nullptr;
  long size = 0;
  while (bio && PEM_read_bio_ex(bio.get(), &label, &header, &body, &size, kFlags) == 1) {
    blocks.push_back({label, SecretBytes(ByteView(body, size))});
    OPENSSL_secure_free(label);
    OPENSSL_secure_free(header);
    OPENSSL_secure_clear_free(body, size);
  }
  ERR_clear_error();
  return blocks;
}

Result<SecretBytes> PemText(const char* label, ByteView body) {
  const Bio bio(BIO_new(BIO_s_secmem()), BIO_free);
  if (!bio || PEM_write_bio(bio.get(), label, "", body.data(), std::ssize(body)) <= 0) {
    return Error(Reason::kInternal, "OpenSSL could not write PEM");
  }
  char* text = nullptr;
  const long size = BIO_get_mem_data(bio.get(), &text);
  return SecretBytes(AsBytes(std::string_view(text, size)));
}

}  // namespace pqkx::config
