#pragma once

#include <atomic>

#include "pqkx/config/files.h"
#include "pqkx/config/invitations.h"

namespace pqkx::server {

// The daemon makes its state folder at the first write. One that has existed is not made anew,
// which would hide the loss, and be in the way of putting it back. Any thread may use it.
class StateFolder {
 public:
  // A replica does make it anew, from what etcd has.
  StateFolder(const config::Paths& paths, bool is_replica)
      : path_(paths.state()),
        is_replica_(is_replica),
        has_existed_(config::MayExist(path_) || config::MayExist(config::MarkOfUses(paths))) {}

  const std::filesystem::path& path() const { return path_; }

  // Fails while it is missing.
  Status Check() {
    if (config::MayExist(path_)) {
      has_existed_ = true;
    } else if (has_existed_ && !is_replica_) {
      return Error(Reason::kFailedPrecondition, "the state folder ", path_.string(),
                   " is missing; put it back or, if it is lost, make it anew");
    }
    return {};
  }

  // `folder` is this one, or inside it.
  Status Make(const std::filesystem::path& folder) {
    PQKX_TRY(Check());
    PQKX_TRY(config::MakeFolder(folder));
    has_existed_ = true;
    return {};
  }

 private:
  const std::filesystem::path path_;
  const bool is_replica_;
  std::atomic<bool> has_existed_;
};

}  // namespace pqkx::server
