#include "cli/join_identity.h"

#include "common/config/volatile_file.h"
#include "pqkx/client/local_client.h"
#include "pqkx/config/files.h"
#include "pqkx/config/identity_file.h"
#include "pqkx/config/provisional_identity.h"

namespace pqkx::cli {

Candidate ChooseCandidate(const config::Paths& paths, std::string_view host_name) {
  const Identity own = config::LoadIdentity(paths).value();
  if (!config::IsProvisional(paths, own.fingerprint())) return {own, paths.identity()};
  const std::filesystem::path file = config::JoiningIdentityPath(paths, host_name);
  if (config::MayExist(file)) return {config::LoadIdentityAt(file).value(), file, false, own};
  return {Identity::Generate(SystemRandom()).value(), file, true, own};
}

Status MakeLasting(const Arguments& args, const Candidate& candidate) {
  if (candidate.is_unsaved) {
    PQKX_TRY(config::SaveIdentityAt(candidate.file, candidate.identity));
  }
  // A trial in /tmp is meant to end. The service's folder is not, nor a host that nobody attends.
  const std::filesystem::path folder = candidate.file.parent_path();
  const bool must_last = args.Has("--delete-token") || folder == "/etc/pqkx";
  if (!must_last || !config::IsVolatile(candidate.file)) return {};
  return Error(Reason::kPermissionDenied, folder.string(),
               " is only in memory, so this host would lose its identity at the next boot; join "
               "with the overlay root off, or put that folder on a disk. The token is not spent");
}

void CheckThatDaemonFollows(const config::Paths& paths) {
  const std::string own = config::LoadIdentity(paths)->fingerprint().ToHex();
  client::LocalClient daemon(paths.socket);
  const auto has_another = [&] {
    const auto status = daemon.GetStatus();
    return status && status->fingerprint != own;
  };
  if (!has_another()) return;
  [[maybe_unused]] const Status reloaded = daemon.Reload();  // Other files may be at fault.
  if (!has_another()) return;
  throw std::runtime_error("pqkxd runs with another identity than " + paths.identity().string() +
                           "; restart it, or check --dir");
}

void TakeIdentity(const config::Paths& paths, const Candidate& candidate) {
  if (!candidate.replaces) return;
  if (!config::IsProvisional(paths, candidate.replaces->fingerprint())) {
    throw std::runtime_error(
        "this host was paired with another meanwhile; remove its new peer on the inviting host, "
        "and join again");
  }
  config::ReplaceProvisionalIdentity(paths, *candidate.replaces, candidate.file).value();
  CheckThatDaemonFollows(paths);
  Note("this host now has an identity that no copy of it shares: " +
       candidate.identity.fingerprint().ToHex());
}

}  // namespace pqkx::cli
