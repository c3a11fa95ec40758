#include "common/config/private_file.h"

#include <endian.h>
#include <grp.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <pwd.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <set>

#include "pqkx/config/files.h"

namespace pqkx::config {
namespace {

void AddMembers(gid_t gid, std::set<uid_t>& users) {
  setpwent();
  while (const passwd* user = getpwent()) {
    if (user->pw_gid == gid) users.insert(user->pw_uid);
  }
  endpwent();
  const group* entry = getgrgid(gid);
  if (entry == nullptr) return;
  for (char** name = entry->gr_mem; *name != nullptr; ++name) {
    if (const passwd* user = getpwnam(*name)) users.insert(user->pw_uid);
  }
}

// With an access list, which is how systemd hands over a credential, the group's bits of the mode
// are only a mask, and the list says who can read.
bool HasAtMostReaders(size_t most, const std::filesystem::path& path, gid_t gid) {
  struct {
    posix_acl_xattr_header header;
    std::array<posix_acl_xattr_entry, 16> entries;
  } list{};
  const ssize_t size = getxattr(path.c_str(), "system.posix_acl_access", &list, sizeof list);
  if (size < 0 && errno != ENODATA && errno != ENOTSUP) return false;

  std::set<uid_t> readers{geteuid()};
  if (size < 0) AddMembers(gid, readers);
  for (const posix_acl_xattr_entry& entry : list.entries) {
    if ((le16toh(entry.e_perm) & ACL_READ) == 0) continue;
    const int tag = le16toh(entry.e_tag);
    if (tag == ACL_USER) readers.insert(le32toh(entry.e_id));
    if (tag == ACL_GROUP) AddMembers(le32toh(entry.e_id), readers);
    if (tag == ACL_GROUP_OBJ) AddMembers(gid, readers);
  }
  readers.erase(0);
  return readers.size() <= most;
}

// `most_readers` leaves out root.
Status CheckReaders(const std::filesystem::path& path, size_t most_readers) {
  struct stat file{};
  const mode_t shared = stat(path.c_str(), &file) == 0 ? file.st_mode & 077 : 077;
  if (shared == 0) return {};

  // Root's own file at 0640 has been handed to nobody: its mode is a slip.
  const bool handed_over = file.st_uid == 0 && (file.st_gid != 0 || (file.st_mode & S_IWUSR) == 0);
  if (shared == S_IRGRP && handed_over && HasAtMostReaders(most_readers, path, file.st_gid))
    return {};

  const bool chmod_would_do = !IsOnReadOnlyMount(path) && (!handed_over || file.st_gid == 0) &&
                              (geteuid() == 0 || geteuid() == file.st_uid);
  return Error(Reason::kPermissionDenied, path.string(), " is open to other users; ",
               chmod_would_do ? "run: chmod 600 " + ShellWord(path)
                              : "give it mode 0400 and the daemon's user as its owner, or mode "
                                "0440, root as its owner and a group that has no other member");
}

}  // namespace

Status CheckPrivate(const std::filesystem::path& path) { return CheckReaders(path, 1); }

Status CheckPrivateToThisUser(const std::filesystem::path& path) {
  return CheckReaders(path, geteuid() == 0 ? 0 : 1);
}

}  // namespace pqkx::config
