#include "pqkx/config/provisional_identity.h"

#include "common/config/peer_file.h"
#include "pqkx/config/files.h"
#include "pqkx/config/identity_file.h"
#include "pqkx/config/invitations.h"
#include "pqkx/config/peer_store.h"

namespace pqkx::config {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kJoiningIdentityStart = "identity.joining-";

fs::path ProvisionalMark(const Paths& paths, const Fingerprint& fingerprint) {
  return paths.dir / ("provisional-" + fingerprint.ToHex().substr(0, 8));
}

// Any doubt counts as yes.
bool MayBeKnownToOthers(const Paths& paths) {
  const auto peers = ListPeers(paths, std::nullopt);
  const auto invited = ListInvitations(paths);
  return !peers || !peers->peers.empty() || !peers->problems.empty() || !invited ||
         !invited->invitations.empty() || !invited->problems.empty() || MayExist(paths.replica());
}

}  // namespace

Result<Identity> LoadOrCreateProvisionalIdentity(const Paths& paths) {
  auto loaded = LoadIdentity(paths);
  if (loaded || loaded.error().reason() != Reason::kNotFound) return loaded;

  // The mark comes first, so that a power cut never leaves the identity without it.
  auto identity = PQKX_TRY(Identity::Generate(SystemRandom()));
  const fs::path mark = ProvisionalMark(paths, identity.fingerprint());
  PQKX_TRY(MakeFolder(paths.dir));
  PQKX_TRY(WriteFile(mark, {}, {.inherit_owner = true}));
  const Status saved = SaveIdentityAt(paths.identity(), identity);
  if (saved) return identity;
  if (saved.error().reason() != Reason::kAlreadyExists) return saved.error();
  PQKX_TRY(RemoveFile(mark));
  return LoadIdentity(paths);  // Another process got there first.
}

bool IsProvisional(const Paths& paths, const Fingerprint& own) {
  std::error_code unknown;
  return fs::exists(ProvisionalMark(paths, own), unknown) && !MayBeKnownToOthers(paths) &&
         !fs::is_symlink(paths.identity(), unknown) && !IsOnReadOnlyMount(paths.identity());
}

fs::path JoiningIdentityPath(const Paths& paths, std::string_view host_name) {
  const std::string hash = Fingerprint::Of(AsBytes(host_name)).ToHex().substr(0, 8);
  return paths.dir / (std::string(kJoiningIdentityStart) + hash + ".pem");
}

Status ReplaceProvisionalIdentity(const Paths& paths, const Identity& provisional,
                                  const fs::path& joining) {
  const fs::path copy = OldIdentityPath(paths, provisional.fingerprint());
  if (!MayExist(copy)) PQKX_TRY(SaveIdentityAt(copy, provisional));
  return RenameFile(joining, paths.identity());
}

Status ForgetProvisionalIdentity(const Paths& paths, const Fingerprint& provisional) {
  PQKX_TRY(RemoveFile(OldIdentityPath(paths, provisional)));
  PQKX_TRY(RemoveFile(ProvisionalMark(paths, provisional)));
  const std::vector<fs::path> entries = PQKX_TRY(ListFolder(paths.dir));
  for (const fs::path& name : entries) {
    if (name.native().starts_with(kJoiningIdentityStart)) PQKX_TRY(RemoveFile(paths.dir / name));
  }
  return {};
}

}  // namespace pqkx::config
