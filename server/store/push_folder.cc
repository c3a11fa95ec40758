#include "server/store/push_folder.h"

#include "common/config/volatile_file.h"
#include "pqkx/config/files.h"

namespace pqkx::server {

Result<config::ReceivedPush> PushFolder::Load(const config::Peer& file) {
  return config::LoadReceivedPush(paths_, file);
}

Status PushFolder::Save(const std::string& peer, const config::ReceivedPush& push) {
  const std::filesystem::path path = config::ReceivedPushPath(paths_, peer);
  const std::string text = push.Text();
  if (text.empty()) return config::MayExist(path) ? config::RemoveFile(path) : Status();
  PQKX_TRY(state_.Make(path.parent_path()));
  return config::WriteFile(path, AsBytes(text), {.mode = 0644, .replace = true});
}

// Under an overlay, only a file that has been written shows where it is kept. If none can be, each
// push fails with the reason.
Status PushFolder::CheckLasting() {
  const std::filesystem::path probe = config::ReceivedPushPath(paths_, ".probe");
  const bool is_volatile = state_.Make(probe.parent_path()) &&
                           config::WriteFile(probe, AsBytes("\n"), {.replace = true}) &&
                           config::IsVolatile(probe);
  (void)config::RemoveFile(probe);
  if (!is_volatile) return {};
  return Error(Reason::kFailedPrecondition, "its state folder does not outlive a boot");
}

}  // namespace pqkx::server
