#include "pqkx/config/peer_folder.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "common/config/path_watcher.h"
#include "common/config/peer_file.h"
#include "common/config/peer_table.h"

namespace pqkx::config {
namespace {

namespace fs = std::filesystem;
using Time = PeerFolder::Time;

constexpr auto kLongestSave = std::chrono::seconds(1);
constexpr auto kPollInterval = std::chrono::seconds(2);

// Work is counted, since there is no clock to read. The unit is about one system call.
constexpr int kWorkPerUpdate = 256;
constexpr int kWorkToRead = 8;
constexpr int kWorkToFollowLinks = 16;
constexpr size_t kBytesParsedPerUnit = 64;

// A link that more files depend on, such as Kubernetes' ..data, starts a sweep.
constexpr size_t kMostQueuedPerEvent = 4;

// These stand for the folders themselves among the names of peers.
const std::string kFolder;
const std::string kJoinedFolder = "/";

// Any write, replacement or change of mode alters it, but for two writes in one tick of the clock.
struct Stamp {
  static std::optional<Stamp> Of(const std::string& path, int flags = 0) {
    struct statx file{};
    if (statx(AT_FDCWD, path.c_str(), flags, STATX_BASIC_STATS, &file) != 0) return std::nullopt;
    return Stamp{{file.stx_dev_major, file.stx_dev_minor, file.stx_ino, file.stx_size,
                  file.stx_ctime.tv_sec, file.stx_ctime.tv_nsec},
                 S_ISLNK(file.stx_mode) || file.stx_nlink > 1 ||
                     (file.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0};
  }
  bool operator==(const Stamp&) const = default;

  std::tuple<uint32_t, uint32_t, uint64_t, uint64_t, int64_t, uint32_t> version;
  bool has_other_names;  // So it can be written without the folder's watch hearing of it.
};

uint32_t LineOf(std::string_view toml, std::string_view key) {
  return 1 + std::ranges::count(toml.substr(0, FindSetting(toml, key)), '\n');
}

}  // namespace

class PeerFolder::Impl {
 public:
  Impl(const Paths& paths, std::optional<Fingerprint> own, Joined joined)
      : folder_(paths.peers()),
        joined_folder_(joined == Joined::kFollowed ? paths.joined_peers() : fs::path()),
        table_(own) {}

  void SetOwn(const Fingerprint& own) { table_.SetOwn(own); }

  Changes ReadAll(Time now) {
    StartRescan();
    // First, so that the operator's files go in order of name, and before any peer that joined.
    while (sweep_ ? !sweep_->among_joined : sweep_wanted_) Sweep(now);
    while (Step(now)) continue;
    return table_.TakeChanges();
  }

  Changes Update(Time now) {
    TakeEvents();
    work_ = 0;
    while (work_ < kWorkPerUpdate && Step(now)) continue;
    return table_.TakeChanges();
  }

  Changes Recheck(const std::string& name, Time now) {
    if (!ParsePeerName(name)) return {};
    auto stamp = Stamp::Of(PathOf(name, /*joined=*/false));
    if (!stamp && follows_joined()) stamp = Stamp::Of(PathOf(name, /*joined=*/true));
    const auto known = files_.find(name);
    if (known == files_.end() ? stamp.has_value()
                              : stamp != known->second.stamp || now >= known->second.due) {
      Look(name, now);
    }
    return table_.TakeChanges();
  }

  void StartRescan() { asked_ = sweep_wanted_ = true; }
  bool rescanning() const { return asked_; }

  Time NextUpdate() const {
    if (more_events_ || asked_ || sweep_wanted_ || sweep_ || !queue_.empty()) return Time();
    return timers_.empty() ? Time::max() : timers_.begin()->first;
  }

  int descriptor() const { return watcher_.descriptor(); }
  size_t size() const { return table_.size(); }

  std::vector<Error> problems() const {
    std::vector<Error> all;
    all.reserve(faults_.size() + table_.left_out().size());
    for (const auto& [name, fault] : faults_) all.push_back(fault);
    for (const auto& [name, left_out] : table_.left_out()) {
      const File& file = files_.at(name);
      const bool tunnel = left_out.obstacle.starts_with("WireGuard");
      all.emplace_back(left_out.why.reason(), PathOf(name, file.joined), " line ",
                       tunnel ? file.wireguard_line : file.fingerprint_line, ": ",
                       left_out.why.message());
    }
    return all;
  }

 private:
  struct File {
    std::optional<Stamp> stamp;  // When it was last read.
    uint64_t epoch = 0;          // If not epoch_, the stamp does not prove it unchanged.
    Time due = Time::max();      // When to look at it again.
    Time gone_at = Time::max();  // Set while it is in force and yet states no fingerprint.
    uint32_t fingerprint_line = 0;
    uint32_t wireguard_line = 0;
    bool joined = false;
  };

  // Known files go first, so that a folder that cannot be listed still has its removals noticed.
  struct SweepPosition {
    std::string last_known;
    std::optional<fs::directory_iterator> listing;
    bool among_joined = false;
  };

  bool follows_joined() const { return !joined_folder_.empty(); }

  // Not a std::filesystem::path, which allocates each of its parts: this runs for every key.
  std::string PathOf(const std::string& name, bool joined) const {
    return (joined ? joined_folder_ : folder_).native() + "/" + name + ".toml";
  }

  void TakeEvents() {
    const PathWatcher::Events events = watcher_.Read();
    more_events_ = events.more;
    if (events.lost) ++epoch_;
    sweep_wanted_ |= events.lost;
    for (const std::string& entry : events.entries) {
      if (std::string name = PeerOfFile(entry); !name.empty()) queue_.insert(std::move(name));
    }
    for (const std::set<std::string>* owners : events.owners) {
      if (owners->size() > kMostQueuedPerEvent || owners->contains(kFolder) ||
          owners->contains(kJoinedFolder)) {
        sweep_wanted_ = true;
      } else {
        queue_.insert(owners->begin(), owners->end());
      }
    }
  }

  // False if there is nothing to do.
  bool Step(Time now) {
    if (!queue_.empty()) {
      const std::string name = std::move(queue_.extract(queue_.begin()).value());
      files_[name].epoch = 0;
      Look(name, now);
    } else if (!timers_.empty() && timers_.begin()->first <= now) {
      const std::string name = timers_.extract(timers_.begin()).value().second;
      if (name == kFolder) {
        sweep_wanted_ = true;
      } else {
        Look(name, now);
      }
    } else if (sweep_ || sweep_wanted_) {
      Sweep(now);
    } else {
      asked_ = false;
      return false;
    }
    return true;
  }

  // One step of a look at every file.
  void Sweep(Time now) {
    ++work_;
    if (!sweep_) {
      sweep_wanted_ = false;
      sweep_.emplace();
      SetTimer(kFolder, next_poll_, Time::max());
      folder_watched_ = watcher_.WatchFolder(kFolder, folder_);
      if (follows_joined()) folder_watched_ &= watcher_.WatchFolder(kJoinedFolder, joined_folder_);
      return;
    }
    std::error_code error;
    auto& [last_known, listing, among_joined] = *sweep_;
    if (listing) {
      std::string name = PeerOfFile((*listing)->path());
      if (!name.empty() && !files_.contains(name)) queue_.insert(std::move(name));
      listing->increment(error);
    } else if (among_joined) {
      listing.emplace(joined_folder_, error);
      if (error == std::errc::not_a_directory) error.clear();  // Then nobody has joined.
    } else if (const auto next = files_.upper_bound(last_known); next != files_.end()) {
      last_known = next->first;
      return Look(last_known, now);
    } else {
      listing.emplace(folder_, error);
    }
    if (error || *listing == fs::directory_iterator()) FinishListing(error, now);
  }

  void FinishListing(std::error_code error, Time now) {
    const bool joined = sweep_->among_joined;
    const std::string& folder = joined ? kJoinedFolder : kFolder;
    faults_.erase(folder);
    const bool failed = error && error != std::errc::no_such_file_or_directory;
    if (failed) faults_.emplace(folder, CannotList(joined ? joined_folder_ : folder_, error));
    if (failed || !folder_watched_) SetTimer(kFolder, next_poll_, now + kPollInterval);
    sweep_.reset();
    if (!joined && follows_joined()) sweep_ = SweepPosition{.among_joined = true};
  }

  // Brings the table up to date with one file.
  void Look(const std::string& name, Time now) {
    ++work_;
    File& file = files_[name];
    auto stamp = Stamp::Of(PathOf(name, /*joined=*/false), AT_SYMLINK_NOFOLLOW);
    const bool operator_has_none = !stamp && (errno == ENOENT || errno == ENOTDIR);
    if (operator_has_none && follows_joined()) {
      stamp = Stamp::Of(PathOf(name, /*joined=*/true), AT_SYMLINK_NOFOLLOW);
    }
    const bool missing = operator_has_none && !stamp;
    file.joined = operator_has_none && stamp;
    const fs::path path = PathOf(name, file.joined);
    bool poll = false;
    if (stamp && stamp->has_other_names) {
      work_ += kWorkToFollowLinks;
      poll =
          !watcher_.WatchFileInFolder(name, file.joined ? kJoinedFolder : kFolder, path.filename());
      stamp = Stamp::Of(path);
    } else {
      watcher_.Forget(name);
    }

    if (const bool changed = stamp != file.stamp; changed || !stamp || file.epoch != epoch_) {
      file.stamp = stamp;
      faults_.erase(name);
      table_.Withdraw(name);
      if (missing) file.gone_at = std::min(file.gone_at, now + kLongestSave);
      const Status read = missing ? Status() : Read(name, file, now);
      if (!read) faults_.emplace(name, read.error());
      // Such as a want of descriptors, which passes with no event.
      const bool may_pass = !read && read.error().reason() == Reason::kFailedPrecondition;
      poll |= may_pass;
      // With no events, a second write in the same tick shows only by reading it once more.
      file.epoch = may_pass || (changed && (poll || !folder_watched_)) ? 0 : epoch_;
    }

    if (file.gone_at != Time::max() && (asked_ || now >= file.gone_at || !table_.Find(name))) {
      table_.Remove(name);
      file.gone_at = Time::max();
    }
    SetTimer(name, file.due, std::min(file.gone_at, poll ? now + kPollInterval : Time::max()));
    if (missing && file.due == Time::max()) files_.erase(name);
  }

  Status Read(const std::string& name, File& file, Time now) {
    const fs::path path = PathOf(name, file.joined);
    const auto contents = ReadPeerFile(path);
    const std::string_view toml = contents ? AsText(contents->Expose()) : "";
    work_ += kWorkToRead + toml.size() / kBytesParsedPerUnit;
    auto peer =
        contents ? (file.joined ? ParseJoinedPeer : ParsePeer)(toml, path) : contents.error();
    if (peer) {
      file.gone_at = Time::max();
      file.fingerprint_line = LineOf(toml, "fingerprint");
      file.wireguard_line = LineOf(toml, "wireguard");
      // A file that was renamed need not wait for its old name to count as gone.
      for (const std::string& rival : table_.RivalsOf(*peer)) {
        if (files_.at(rival).gone_at != Time::max()) table_.Remove(rival);
      }
      table_.Offer(*peer);
      return {};
    }
    if (const Peer* old = table_.Find(name)) {
      const Stated stated = StatedFingerprint(toml, *old);
      if (stated == Stated::kOther) table_.Remove(name);
      file.gone_at =
          stated == Stated::kNothing ? std::min(file.gone_at, now + kLongestSave) : Time::max();
    }
    return peer.error();
  }

  void SetTimer(const std::string& name, Time& timer, Time time) {
    if (timer != Time::max()) timers_.erase({timer, name});
    timer = time;
    if (time != Time::max()) timers_.emplace(time, name);
  }

  const fs::path folder_;
  const fs::path joined_folder_;  // Empty if it is ignored.
  PeerTable table_;
  PathWatcher watcher_;
  bool folder_watched_ = false;
  std::map<std::string, File> files_;
  std::map<std::string, Error> faults_;
  uint64_t epoch_ = 1;  // Advances when events are lost.

  // The outstanding work, most urgent first.
  bool more_events_ = false;
  std::set<std::string> queue_;  // To be read, whatever their stamps.
  std::set<std::pair<Time, std::string>> timers_;
  Time next_poll_ = Time::max();
  std::optional<SweepPosition> sweep_;
  bool sweep_wanted_ = false;
  bool asked_ = false;
  int64_t work_ = 0;
};

PeerFolder::PeerFolder(const Paths& paths, std::optional<Fingerprint> own, Joined joined)
    : impl_(std::make_unique<Impl>(paths, own, joined)) {}
PeerFolder::PeerFolder(PeerFolder&&) noexcept = default;
PeerFolder& PeerFolder::operator=(PeerFolder&&) noexcept = default;
PeerFolder::~PeerFolder() = default;

PeerFolder::Changes PeerFolder::ReadAll(Time now) { return impl_->ReadAll(now); }
PeerFolder::Changes PeerFolder::Update(Time now) { return impl_->Update(now); }
PeerFolder::Changes PeerFolder::Recheck(std::string_view name, Time now) {
  return impl_->Recheck(std::string(name), now);
}
void PeerFolder::SetOwn(const Fingerprint& own) { impl_->SetOwn(own); }
void PeerFolder::StartRescan() { impl_->StartRescan(); }
bool PeerFolder::rescanning() const { return impl_->rescanning(); }
Time PeerFolder::NextUpdate() const { return impl_->NextUpdate(); }
int PeerFolder::descriptor() const { return impl_->descriptor(); }
std::vector<Error> PeerFolder::problems() const { return impl_->problems(); }
size_t PeerFolder::size() const { return impl_->size(); }

}  // namespace pqkx::config
