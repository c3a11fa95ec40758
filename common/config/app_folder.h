// Follows DIR/apps as it is edited.
//
// Unlike a peer, an application loses no key by being absent for a moment, and any broken file may
// be a right that was being narrowed. So it is in force only while its file is there and whole.
#pragma once

#include "common/config/apps.h"
#include "common/config/path_watcher.h"

namespace pqkx::config {

// Not thread-safe.
class AppFolder {
 public:
  explicit AppFolder(Paths paths) : paths_(std::move(paths)) {}

  // Reads every file, and looks up its user or group again.
  void Scan();

  // Takes the events that descriptor() has. True if they call for a Scan.
  bool TakeEvents();

  // Whether one file differs from what the last Scan read. It sees what inotify cannot, so ask
  // before each use of an application.
  bool HasChanged(const std::string& name) const;

  // Whether a change could come with no event.
  bool needs_polling() const { return !watched_; }

  int descriptor() const { return watcher_.descriptor(); }
  const AppsByName& apps() const { return apps_; }
  const std::vector<Error>& problems() const { return problems_; }

 private:
  Status Read(const std::string& name);

  const Paths paths_;
  PathWatcher watcher_;
  bool watched_ = false;
  std::set<std::string> names_;
  std::map<std::string, std::string> texts_;  // Of the files that could be read.
  AppsByName apps_;
  std::vector<Error> problems_;
};

}  // namespace pqkx::config
