#include "common/config/file_follower.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <utility>

#include "common/config/peer_file.h"
#include "pqkx/config/files.h"

namespace pqkx::config {
namespace {

constexpr auto kLongestSave = std::chrono::seconds(1);
constexpr auto kPollInterval = std::chrono::seconds(2);

// Work is counted, since there is no clock to read. The unit is about one system call.
constexpr int kWorkPerUpdate = 256;
constexpr int kWorkToRead = 8;
constexpr int kWorkToFollowLinks = 16;
constexpr size_t kBytesParsedPerUnit = 64;

// A link that more files depend on, such as Kubernetes' ..data, starts a sweep.
constexpr size_t kMostQueuedPerEvent = 4;

}  // namespace

std::optional<FileFollower::Stamp> FileFollower::Stamp::Of(const std::string& path, int flags) {
  struct statx file{};
  if (statx(AT_FDCWD, path.c_str(), flags, STATX_BASIC_STATS, &file) != 0) return std::nullopt;
  return Stamp{{file.stx_dev_major, file.stx_dev_minor, file.stx_ino, file.stx_size,
                file.stx_ctime.tv_sec, file.stx_ctime.tv_nsec},
               S_ISLNK(file.stx_mode) || file.stx_nlink > 1 ||
                   (file.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0};
}

void FileFollower::Follow(Folder folder, Time now) {
  unswept_.insert(KeyAt(folders_.size()));
  folders_.push_back({std::move(folder)});
  rescanning_ = true;
  while (Step(now, /*sweeps=*/true)) continue;
  EndBatch();
}

std::optional<std::string> FileFollower::KeyOf(const Path& folder) const {
  for (size_t index = 0; index < folders_.size(); ++index) {
    if (folders_[index].path.native() == folder.native()) return KeyAt(index);
  }
  return std::nullopt;
}

void FileFollower::Expect(const Path& folder) {
  const std::optional<std::string> key = KeyOf(folder);
  if (key && !std::exchange(FolderOf(*key).expected, true)) unswept_.insert(*key);
}

bool FileFollower::Work(Time now, bool sweeps) {
  if (working_) return false;  // Whoever is being told may ask for news.
  working_ = true;
  TakeEvents();
  for (work_ = 0; work_ < kWorkPerUpdate && Step(now, sweeps);) continue;
  EndBatch();
  working_ = false;
  return work_ > 0;
}

// This runs for every key, so it makes no Path, which allocates each of its parts.
bool FileFollower::Recheck(const Path& folder, const std::string& name, Time now) {
  std::optional<std::string> key = KeyOf(folder);
  if (working_ || !key || name.find_first_of(std::string_view("/\0", 2)) != std::string::npos) {
    return false;
  }
  const auto known = files_.find(key->append(name));
  const std::optional<Stamp> stamp = Stamp::Of(folder.native() + "/" + name);
  const bool is_news =
      known == files_.end() ? stamp && FolderOf(*key).wants(name) : stamp != known->second.stamp;
  if (!is_news) return false;
  working_ = true;
  Look(*key, now);
  EndBatch();
  working_ = false;
  return true;
}

void FileFollower::Read(const Path& file, Time now) {
  std::optional<std::string> key = KeyOf(file.parent_path());
  if (!key) return;
  File& known = files_[key->append(file.filename())];
  known.epoch = 0;
  known.saved_by = now;
  Look(*key, now);
  EndBatch();
}

void FileFollower::StartRescan() {
  rescanning_ = true;
  SweepAll();
}

FileFollower::Time FileFollower::NextUpdate() const {
  if (more_events_ || rescanning_ || sweep_ || !unswept_.empty() || !queue_.empty()) return {};
  return timers_.empty() ? Time::max() : timers_.begin()->first;
}

std::vector<Error> FileFollower::problems() const {
  std::vector<Error> all;
  for (const Followed& folder : folders_) {
    if (!folder.fault) all.push_back(folder.fault.error());
  }
  for (const auto& [key, fault] : faults_) all.push_back(fault);
  return all;
}

void FileFollower::TakeEvents() {
  const PathWatcher::Events events = watcher_.Read();
  more_events_ = events.more;
  if (events.lost) {
    ++epoch_;
    SweepAll();
  }
  for (const std::string& key : events.entries) Enqueue(key);
  for (const std::set<std::string>* owners : events.owners) {
    const auto is_folder = [](const std::string& key) { return key.size() == 1; };
    if (owners->size() > kMostQueuedPerEvent || std::ranges::any_of(*owners, is_folder)) {
      SweepAll();  // One folder may be inside another.
    } else {
      queue_.insert(owners->begin(), owners->end());
    }
  }
}

void FileFollower::SweepAll() {
  for (size_t folder = 0; folder < folders_.size(); ++folder) unswept_.insert(KeyAt(folder));
}

void FileFollower::Enqueue(std::string key) {
  if (FolderOf(key).wants(key.substr(1))) queue_.insert(std::move(key));
}

// False if there is nothing to do.
bool FileFollower::Step(Time now, bool sweeps) {
  if (!queue_.empty()) {
    const std::string key = std::move(queue_.extract(queue_.begin()).value());
    files_[key].epoch = 0;
    Look(key, now);
  } else if (!timers_.empty() && timers_.begin()->first <= now) {
    const std::string key = timers_.extract(timers_.begin()).value().second;
    key.size() == 1 ? void(unswept_.insert(key)) : Look(key, now);
  } else if (sweeps && (sweep_ || !unswept_.empty())) {
    StepOfSweep(now);
  } else {
    rescanning_ &= !sweeps;
    return false;
  }
  return true;
}

void FileFollower::StepOfSweep(Time now) {
  ++work_;
  if (!sweep_) {
    const std::string key = unswept_.extract(unswept_.begin()).value();
    sweep_ = {key, key};
    FolderOf(key).watched = watcher_.WatchFolder(key, FolderOf(key).path);
    return;
  }
  std::error_code error;
  auto& [folder, last_known, listing] = *sweep_;
  if (listing) {
    std::string key = folder + (*listing)->path().filename().native();
    if (!files_.contains(key)) Enqueue(std::move(key));
    listing->increment(error);
  } else if (const auto next = files_.upper_bound(last_known);
             next != files_.end() && next->first.starts_with(folder)) {
    last_known = next->first;
    return Look(last_known, now);
  } else {
    listing.emplace(FolderOf(folder).path, error);
  }
  if (error || *listing == std::filesystem::directory_iterator()) EndSweep(error, now);
}

void FileFollower::EndSweep(std::error_code error, Time now) {
  const std::string key = std::exchange(sweep_, std::nullopt)->folder;
  Followed& folder = FolderOf(key);
  const bool missing = error && !MayExist(folder.path);
  const bool was_sound = static_cast<bool>(std::exchange(folder.fault, {}));
  if (missing && folder.expected) {
    folder.fault = Error(Reason::kNotFound, "the folder ", folder.path.string(),
                         " is missing; put it back or, if it is to be empty, make it anew");
  } else if (error && !missing) {
    folder.fault = CannotList(folder.path, error);
  }
  folder.has_news |= was_sound != static_cast<bool>(folder.fault);
  const bool poll = (error && !missing) || !folder.watched;
  SetTimer(key, files_[key].due, poll ? now + kPollInterval : Time::max());
}

void FileFollower::Look(const std::string& key, Time now) {
  ++work_;
  Followed& folder = FolderOf(key);
  File& file = files_[key];
  const Path path = folder.path / key.substr(1);
  auto stamp = Stamp::Of(path, AT_SYMLINK_NOFOLLOW);
  const bool missing = !stamp && (errno == ENOENT || errno == ENOTDIR);
  bool poll = false;
  if (stamp && stamp->has_other_names) {
    work_ += kWorkToFollowLinks;
    poll = !watcher_.WatchFileInFolder(key, key.substr(0, 1), path.filename());
    stamp = Stamp::Of(path);
  } else {
    watcher_.Forget(key);
  }

  if (const bool changed = stamp != file.stamp; changed || !stamp || file.epoch != epoch_) {
    const Result<SecretBytes> contents =
        missing ? Error(Reason::kNotFound, "") : ReadPeerFile(path);
    const std::string_view text = contents ? AsText(contents->Expose()) : "";
    work_ += kWorkToRead + text.size() / kBytesParsedPerUnit;
    file.stamp = stamp;
    file.saved_by = std::min(file.saved_by, now + kLongestSave);
    // Such as a want of descriptors, which passes with no event.
    const bool may_pass = !contents && contents.error().reason() == Reason::kFailedPrecondition;
    poll |= may_pass;
    // With no events, a second write in the same tick shows only by reading it once more.
    file.epoch = may_pass || (changed && (poll || !folder.watched)) ? 0 : epoch_;
    if (text.empty() && folder.waits_for_editors && !rescanning_ && now < file.saved_by) {
      file.epoch = 0;
    } else {
      file.saved_by = Time::max();
      folder.has_news = true;
      folder.expected |= !missing;
      faults_.erase(key);
      const Status taken = contents ? folder.take(path, text) : folder.take(path, contents.error());
      if (!taken) faults_.emplace(key, taken.error());
    }
  }
  SetTimer(key, file.due, std::min(file.saved_by, poll ? now + kPollInterval : Time::max()));
  if (missing && file.due == Time::max()) files_.erase(key);
}

void FileFollower::SetTimer(const std::string& key, Time& timer, Time time) {
  if (timer != Time::max()) timers_.erase({timer, key});
  timer = time;
  if (time != Time::max()) timers_.emplace(time, key);
}

void FileFollower::EndBatch() {
  for (Followed& folder : folders_) {
    if (std::exchange(folder.has_news, false)) folder.done(static_cast<bool>(folder.fault));
  }
}

}  // namespace pqkx::config
