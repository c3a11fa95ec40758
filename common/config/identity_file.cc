// The PEM body is the seed, then the fingerprint. Every seed is a valid key, so without the
// fingerprint a damaged file would quietly become another identity.
#include "pqkx/config/identity_file.h"

#include <algorithm>

#include "common/config/pem.h"
#include "common/config/private_file.h"
#include "pqkx/config/files.h"

namespace pqkx::config {
namespace {

constexpr const char* kPemLabel = "PQKX IDENTITY V1";
constexpr std::string_view kPemLabelOfAnyVersion = "PQKX IDENTITY V";
constexpr size_t kPemBodySize = Identity::kSeedSize + sizeof(Fingerprint);
constexpr size_t kLargestIdentityFile = 4096;

Result<SecretBytes> IdentityText(const Identity& identity) {
  SecretBytes body(kPemBodySize);
  const auto rest = std::ranges::copy(identity.Seed().Expose(), body.Expose().begin()).out;
  std::ranges::copy(identity.fingerprint().bytes, rest);
  return PemText(kPemLabel, body.Expose());
}

}  // namespace

Result<Identity> ParseIdentity(ByteView pem, const std::filesystem::path& path) {
  std::vector<PemBlock> blocks = ReadPemBlocks(pem);
  const PemBlock block = blocks.empty() ? PemBlock() : std::move(blocks.front());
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
    std::error_code not_a_link;
    if (const fs::path target = fs::read_symlink(path, not_a_link); !not_a_link) {
      return Error(Reason::kFailedPrecondition, path.string(), " is a link to ", target.string(),
                   ", which is missing; mount or restore that, or remove the link to start anew");
    }
    return Error(Reason::kNotFound, "there is no identity at ", path.string(),
                 "; run `pqkx init`, or name another folder with --dir");
  }
  if (!file) return file.error();
  PQKX_TRY(CheckPrivate(path));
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
