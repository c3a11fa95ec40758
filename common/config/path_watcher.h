// Tells, through inotify, when a path may have come to mean something else.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "pqkx/config/descriptor.h"

namespace pqkx::config {

// It watches each folder and link on the way to a path, for its own removal or renaming alone, so
// that a busy /tmp or /etc wakes nobody. Each path is watched on behalf of a named owner.
class PathWatcher {
 public:
  PathWatcher();

  // These replace the owner's watches. False if a change could pass unseen, as on a network's file
  // system or past the system's limit of watches; then the caller must poll. A file is named by the
  // owner of its folder's watch.
  bool WatchFolder(const std::string& owner, const std::filesystem::path& path);
  bool WatchFileInFolder(const std::string& owner, const std::string& folder_owner,
                         const std::filesystem::path& name);
  void Forget(const std::string& owner) { Replace(owner, {}); }

  struct Events {
    std::vector<std::string> entries;  // That have changed, each after its folder's owner.
    std::vector<const std::set<std::string>*> owners;  // Good until the watches next change.
    bool lost = false;                                 // The kernel's queue overflowed.
    bool more = false;
  };

  // One read, which never waits.
  Events Read();
  int descriptor() const { return inotify_.get(); }

 private:
  // A watch, and the entry whose arrival it awaits, or "" for the watched thing itself.
  using Key = std::pair<int, std::string>;

  struct Trail {
    std::vector<Key> keys;
    std::filesystem::path end;  // Without links. Empty if the path leads nowhere.
    bool reliable = true;
  };

  struct Folder {
    std::filesystem::path path;  // As a Trail's end.
    int watch = -1;
  };

  Trail Follow(std::filesystem::path from, const std::filesystem::path& path);
  bool Add(Trail& trail, const std::filesystem::path& path, uint32_t events,
           std::string entry = "");
  void Replace(const std::string& owner, std::vector<Key> keys);

  Descriptor inotify_;
  std::map<std::string, Folder> folders_;
  std::map<Key, std::set<std::string>> owners_;
  std::map<std::string, std::vector<Key>> keys_;
};

}  // namespace pqkx::config
