#include "common/config/app_folder.h"

#include <utility>

#include "common/config/peer_file.h"

namespace pqkx::config {

void AppFolder::Scan() {
  namespace fs = std::filesystem;
  const fs::path folder = AppsFolder(paths_);
  watched_ = watcher_.WatchFolder("", folder);
  texts_.clear();
  apps_.clear();
  problems_.clear();

  const std::set<std::string> before = std::exchange(names_, {});
  std::error_code error;
  for (fs::directory_iterator file(folder, error); !error && file != fs::directory_iterator();
       file.increment(error)) {
    if (std::string name = PeerOfFile(file->path()); !name.empty()) names_.insert(std::move(name));
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    problems_.emplace_back(Reason::kFailedPrecondition, "cannot list ", folder.string(), ": ",
                           error.message(), "; check its owner and its mode");
  }
  for (const std::string& name : before) {
    if (!names_.contains(name)) watcher_.Forget(name);
  }
  for (const std::string& name : names_) {
    if (const Status read = Read(name); !read) problems_.push_back(read.error());
  }
}

Status AppFolder::Read(const std::string& name) {
  const std::filesystem::path path = AppPath(paths_, name);
  watched_ &= watcher_.WatchFileInFolder(name, "", path.filename());
  const SecretBytes contents = PQKX_TRY(ReadPeerFile(path));
  App app = PQKX_TRY(ParseApp(texts_[name] = AsText(contents.Expose()), path));
  if (apps_.size() == kMostApps) {
    return Error(Reason::kResourceExhausted, path.string(), " is past the limit of ", kMostApps,
                 " applications");
  }
  apps_.emplace(name, std::move(app));
  return {};
}

bool AppFolder::TakeEvents() {
  bool relevant = false;
  for (bool more = true; more;) {
    const PathWatcher::Events events = watcher_.Read();
    relevant |= events.lost || !events.owners.empty() || !events.entries.empty();
    more = events.more;
  }
  return relevant;
}

bool AppFolder::HasChanged(const std::string& name) const {
  const auto contents = ReadPeerFile(AppPath(paths_, name));
  const auto known = texts_.find(name);
  if (known == texts_.end()) return static_cast<bool>(contents);
  return !contents || AsText(contents->Expose()) != known->second;
}

}  // namespace pqkx::config
