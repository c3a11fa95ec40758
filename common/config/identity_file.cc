// The PEM body is the seed, then the fingerprint. Every seed is a valid key, so without the
// fingerprint a damaged file would quietly become another identity.
#include "pqkx/config/identity_file.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include <algorithm>

#include "pqkx/config/files.h"

namespace pqkx::config {
namespace {

constexpr const char* kPemLabel = "PQKX IDENTITY V1";
constexpr std::string_view kPemLabelOfAnyVersion = "PQKX IDENTITY V";
constexpr size_t kPemBodySize = Identity::kSeedSize + sizeof(Fingerprint);
constexpr size_t kLargestIdentityFile = 4096;

using Bio = std::unique_ptr<BIO, decltype(&BIO_free)>;

struct PemBlock {
  std::string label;
  SecretBytes body;
};

// Empty if `text` holds none.
PemBlock ReadPemBlock(ByteView text) {
  const Bio bio(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free);
  char* label = nullptr;
  char* header = nullptr;
  unsigned char* body = nullptr;
  long size = 0;
  constexpr unsigned kFlags = PEM_FLAG_SECURE | PEM_FLAG_EAY_COMPATIBLE;  // Allows trailing blanks.
  if (!bio || PEM_read_bio_ex(bio.get(), &label, &header, &body, &size, kFlags) != 1) {
    ERR_clear_error();
    return {};
  }
  PemBlock block{label, SecretBytes(ByteView(body, size))};
  OPENSSL_secure_free(label);
  OPENSSL_secure_free(header);
  OPENSSL_secure_clear_free(body, size);
  return block;
}

Result<SecretBytes> IdentityText(const Identity& identity) {
  SecretBytes body(kPemBodySize);
  const auto rest = std::ranges::copy(identity.Seed().Expose(), body.Expose().begin()).out;
  std::ranges::copy(identity.fingerprint().bytes, rest);

  const Bio bio(BIO_new(BIO_s_secmem()), BIO_free);
  if (!bio || PEM_write_bio(bio.get(), kPemLabel, "", body.Expose().data(), kPemBodySize) <= 0) {
    return Error(Reason::kInternal, "OpenSSL could not encode the identity");
  }
  char* text = nullptr;
  const long size = BIO_get_mem_data(bio.get(), &text);
  return SecretBytes(AsBytes(std::string_view(text, size)));
}

}  // namespace

Result<Identity> ParseIdentity(ByteView pem, const std::filesystem::path& path) {
  const PemBlock block = ReadPemBlock(pem);
  if (block.label != kPemLabel && block.label.starts_with(kPemLabelOfAnyVersion)) {
    return Error(Reason::kFailedPrecondition, path.string(),
                 " has the format of a later release; upgrade pqkx");
  }
  if (block.label == kPemLabel && block.body.size() == kPemBodySize) {
    auto identity = Identity::FromSeed(block.body.Expose().first(Identity::kSeedSize));
    const ByteView fingerprint = block.body.Expose().subspan(Identity::kSeedSize);
    if (!identity || ConstantTimeEqual(identity->fingerprint().bytes, fingerprint)) return identity;
  }
  return Error(Reason::kFailedPrecondition, path.string(),
               " is damaged, or is not a pqkx identity in ASCII text; restore it from a backup, or "
               "move it away, run `pqkx init` and give every peer the new fingerprint");
}

Result<Identity> LoadIdentity(const Paths& paths) {
  namespace fs = std::filesystem;
  const fs::path path = paths.identity();
  const auto file = ReadFile(path, kLargestIdentityFile);
  if (!file && file.error().reason() == Reason::kNotFound) {
    return Error(Reason::kNotFound, "there is no identity at ", path.string(),
                 "; run `pqkx init`, or name another folder with --dir");
  }
  if (!file) return file.error();

  std::error_code unknown;
  const fs::perms permissions = fs::status(path, unknown).permissions();
  if ((permissions & (fs::perms::group_all | fs::perms::others_all)) != fs::perms::none) {
    return Error(Reason::kPermissionDenied, path.string(),
                 " is open to other users; run: chmod 600 ", ShellWord(path));
  }
  return ParseIdentity(file->Expose(), path);
}

Result<Identity> CreateIdentity(const Paths& paths) {
  PQKX_TRY(MakeFolder(paths.dir));
  auto identity = PQKX_TRY(Identity::Generate(SystemRandom()));
  const auto text = PQKX_TRY(IdentityText(identity));
  PQKX_TRY(WriteFile(paths.identity(), text.Expose(), {.inherit_owner = true}));
  return identity;
}

Result<Identity> LoadOrCreateIdentity(const Paths& paths) {
  auto loaded = LoadIdentity(paths);
  if (loaded || loaded.error().reason() != Reason::kNotFound) return loaded;
  auto created = CreateIdentity(paths);
  if (created || created.error().reason() != Reason::kAlreadyExists) return created;
  return LoadIdentity(paths);  // Another process got there first.
}

}  // namespace pqkx::config
