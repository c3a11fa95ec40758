#include "follower/replaceable_file.h"

#include <fcntl.h>
#include <sys/stat.h>

namespace pqkx::follower {

Status CheckReplaceable(const std::filesystem::path& file) {
  namespace fs = std::filesystem;
  const auto refusal = [&file](const auto&... why) {
    return Error(Reason::kInvalidArgument, file.string(), why...);
  };
  struct statx status{};
  if (statx(AT_FDCWD, file.c_str(), AT_SYMLINK_NOFOLLOW, STATX_TYPE, &status) != 0) return {};
  // A link is not followed, since whoever can change it could aim root's write at any file.
  if (S_ISLNK(status.stx_mode)) {
    std::error_code unknown;
    const fs::path target = file.parent_path() / fs::read_symlink(file, unknown);
    return refusal(" is a symbolic link; keep it, and name its target, ", target.string());
  }
  if (S_ISDIR(status.stx_mode)) return refusal(" is a folder; name a file in it");
  if (!S_ISREG(status.stx_mode)) {
    return refusal(" is a pipe, a socket or a device; name an ordinary file");
  }
  if ((status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0) {
    return refusal(" is mounted by itself, so it cannot be replaced; mount its folder instead");
  }
  return {};
}

}  // namespace pqkx::follower
