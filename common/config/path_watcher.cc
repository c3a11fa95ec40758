#include "common/config/path_watcher.h"

#include <linux/magic.h>
#include <sys/inotify.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <climits>
#include <deque>

namespace pqkx::config {
namespace {

namespace fs = std::filesystem;

constexpr int kMostLinks = 40;  // As in the kernel.
constexpr uint32_t kGoes = IN_MOVE_SELF | IN_DELETE_SELF;
constexpr uint32_t kArrives = IN_CREATE | IN_MOVED_TO;
// IN_ATTRIB also tells when another file is renamed over this one. IN_MODIFY would tell of files
// that are half written.
constexpr uint32_t kChanges = kGoes | IN_ATTRIB | IN_CLOSE_WRITE;

// inotify hears only what goes through this kernel: not what another client does to NFS or SMB,
// nor the host's edits to a virtual machine's shared folder.
bool IsLocal(const fs::path& path) {
  constexpr uint32_t kZfs = 0x2fc12fc1;
  constexpr uint32_t kUbifs = 0x24051905;
  constexpr auto kLocal = std::to_array<uint32_t>(
      {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC, TMPFS_MAGIC,
       RAMFS_MAGIC, OVERLAYFS_SUPER_MAGIC, SQUASHFS_MAGIC, EROFS_SUPER_MAGIC_V1, MSDOS_SUPER_MAGIC,
       JFFS2_SUPER_MAGIC, kUbifs, kZfs});
  struct statfs system{};
  return statfs(path.c_str(), &system) == 0 &&
         std::ranges::count(kLocal, static_cast<uint32_t>(system.f_type)) > 0;
}

}  // namespace

PathWatcher::PathWatcher() : inotify_(inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {}

bool PathWatcher::WatchFolder(const std::string& owner, const fs::path& path) {
  Trail trail = Follow(path.is_absolute() ? "/" : ".", path.relative_path());
  Folder& folder = folders_[owner] = {trail.end};
  if (!folder.path.empty()) {
    const bool added = Add(trail, folder.path, kChanges | kArrives | IN_MOVED_FROM | IN_DELETE);
    if (added) folder.watch = trail.keys.back().first;
    trail.reliable &= added && IsLocal(folder.path);
  }
  Replace(owner, std::move(trail.keys));
  return trail.reliable;
}

bool PathWatcher::WatchFileInFolder(const std::string& owner, const std::string& folder_owner,
                                    const fs::path& name) {
  const fs::path& folder = folders_[folder_owner].path;
  if (folder.empty()) return false;
  Trail trail = Follow(folder, name);
  if (!trail.end.empty()) trail.reliable &= Add(trail, trail.end, kChanges) && IsLocal(trail.end);
  Replace(owner, std::move(trail.keys));
  return trail.reliable;
}

PathWatcher::Events PathWatcher::Read() {
  constexpr ssize_t kLargestEvent = sizeof(inotify_event) + NAME_MAX + 1;
  alignas(inotify_event) std::array<char, 8192> buffer;
  const ssize_t size = read(inotify_.get(), buffer.data(), buffer.size());
  Events events{.more = size > std::ssize(buffer) - kLargestEvent};
  for (ssize_t at = 0; at < size;) {
    const auto* event = reinterpret_cast<const inotify_event*>(&buffer[at]);
    at += sizeof(inotify_event) + event->len;
    const std::string entry = event->len > 0 ? event->name : "";
    events.lost |= (event->mask & IN_Q_OVERFLOW) != 0;
    for (const auto& [owner, folder] : folders_) {
      if (event->wd == folder.watch && !entry.empty()) events.entries.push_back(owner + entry);
    }
    if (const auto found = owners_.find({event->wd, entry}); found != owners_.end()) {
      events.owners.push_back(&found->second);
    }
  }
  return events;
}

// Resolves `path` as the kernel does. Each watch is set before the step that relies on it.
PathWatcher::Trail PathWatcher::Follow(fs::path from, const fs::path& path) {
  Trail trail;
  std::deque<fs::path> steps(path.begin(), path.end());
  for (int links = 0; !steps.empty();) {
    const fs::path step = std::move(steps.front());
    steps.pop_front();
    const fs::path next = (from / step).lexically_normal();
    std::error_code error;
    if (!fs::exists(fs::symlink_status(next, error))) {
      trail.reliable &= Add(trail, from, kGoes | kArrives, step) && IsLocal(from);
      if (!fs::exists(fs::symlink_status(next, error))) return trail;
    }
    if (!fs::is_symlink(next, error)) {
      // A folder that we may pass through but not list, such as a home, cannot be watched.
      trail.reliable &= Add(trail, next, kGoes) || errno == EACCES;
      from = next;
      continue;
    }
    trail.reliable &= Add(trail, next, kChanges) && IsLocal(from);
    const fs::path target = fs::read_symlink(next, error);
    if (error || ++links > kMostLinks) return trail;
    steps.insert(steps.begin(), target.begin(), target.end());
  }
  trail.end = std::move(from);
  return trail;
}

bool PathWatcher::Add(Trail& trail, const fs::path& path, uint32_t events, std::string entry) {
  const int watch =
      inotify_add_watch(inotify_.get(), path.c_str(), events | IN_DONT_FOLLOW | IN_MASK_ADD);
  if (watch >= 0) trail.keys.emplace_back(watch, std::move(entry));
  return watch >= 0;
}

void PathWatcher::Replace(const std::string& owner, std::vector<Key> keys) {
  for (const Key& key : keys) owners_[key].insert(owner);
  if (const auto old = keys_.extract(owner)) {
    for (const Key& key : old.mapped()) {
      const auto found = owners_.find(key);
      if (found == owners_.end() || std::ranges::count(keys, key) > 0) continue;
      found->second.erase(owner);
      if (found->second.empty()) owners_.erase(found);
      const auto other = owners_.lower_bound({key.first, ""});
      if (other == owners_.end() || other->first.first != key.first) {
        inotify_rm_watch(inotify_.get(), key.first);
      }
    }
  }
  if (!keys.empty()) keys_.emplace(owner, std::move(keys));
}

}  // namespace pqkx::config
