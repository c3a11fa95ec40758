// Follows the files of some folders as they are edited, and tells what each now holds. The daemon
// has one, for all that it follows.
//
// Call Update whenever descriptor() is readable or NextUpdate() has come.
#pragma once

#include <chrono>
#include <deque>
#include <optional>
#include <tuple>

#include "common/config/path_watcher.h"
#include "pqkx/result.h"

namespace pqkx::config {

// Not thread-safe. It reads no clock, and waits for nothing but the disk.
class FileFollower {
 public:
  using Time = std::chrono::steady_clock::time_point;
  using Path = std::filesystem::path;

  struct Folder {
    Path path;
    std::function<bool(const Path& name)> wants;

    // Given a file's text, or why it cannot be read: kNotFound if it is gone. It returns what is
    // wrong with the file.
    std::function<Status(const Path& file, const Result<std::string_view>& text)> take;

    // Follows each batch of such calls, and each change of `sound`.
    std::function<void(bool sound)> done = [](bool /*sound*/) {};

    // Editors remove or empty a file before they write it. With this, a file that is missing, empty
    // or unreadable is told of only after a second, or by a rescan.
    bool waits_for_editors = false;
  };

  // Reads the whole folder before it returns.
  void Follow(Folder folder, Time now);

  // Makes the absence of a folder a fault, as it is of any that has had a file.
  void Expect(const Path& folder);

  // A millisecond or two of the outstanding work; one system call if there is none.
  void Update(Time now) { Work(now, /*sweeps=*/true); }

  // The same, but only for files of which the kernel has told. False if there was none.
  bool TakeNews(Time now) { return Work(now, /*sweeps=*/false); }

  // Catches up with one file, for one system call if it is as it was, and then returns false. It
  // sees what inotify cannot, such as a write through a new hard link. `name` may be any text.
  bool Recheck(const Path& folder, const std::string& name, Time now);

  // Reads one file, and waits neither for an event nor for an editor.
  void Read(const Path& file, Time now);

  // The following Updates look at every file.
  void StartRescan();
  bool rescanning() const { return rescanning_; }

  // When Update has work even without an event: in the past if it has more now, and Time::max()
  // if never. Any other call may change it.
  Time NextUpdate() const;

  // Readable when Update has work. -1 without inotify, and then NextUpdate() asks for polling.
  int descriptor() const { return watcher_.descriptor(); }

  // One for each folder that is missing or cannot be listed, and then one for each bad file.
  std::vector<Error> problems() const;

 private:
  // Any write, replacement or change of mode alters it, but for two writes in one tick of the
  // clock.
  struct Stamp {
    static std::optional<Stamp> Of(const std::string& path, int flags = 0);
    bool operator==(const Stamp&) const = default;

    std::tuple<uint32_t, uint32_t, uint64_t, uint64_t, int64_t, uint32_t> version;
    bool has_other_names;  // So it can be written without the folder's watch hearing of it.
  };

  struct File {
    std::optional<Stamp> stamp;   // When it was last read.
    uint64_t epoch = 0;           // If not epoch_, the stamp does not prove it unchanged.
    Time due = Time::max();       // When to look at it again.
    Time saved_by = Time::max();  // Set while an editor may be saving it.
  };

  struct Followed : Folder {
    Status fault;
    bool expected = false;
    bool watched = false;
    bool has_news = false;
  };

  // Known files go first, so that a folder that cannot be listed still has their loss noticed.
  struct Sweep {
    std::string folder;
    std::string last_known;
    std::optional<std::filesystem::directory_iterator> listing;
  };

  // A folder's key is one letter, and a file's is that and its name.
  static std::string KeyAt(size_t folder) { return {static_cast<char>('a' + folder)}; }
  Followed& FolderOf(const std::string& key) { return folders_[key.front() - 'a']; }

  bool Work(Time now, bool sweeps);
  std::optional<std::string> KeyOf(const Path& folder) const;
  void TakeEvents();
  void SweepAll();
  void Enqueue(std::string key);
  bool Step(Time now, bool sweeps);
  void StepOfSweep(Time now);
  void EndSweep(std::error_code error, Time now);
  void Look(const std::string& key, Time now);
  void SetTimer(const std::string& key, Time& timer, Time time);
  void EndBatch();

  PathWatcher watcher_;
  std::deque<Followed> folders_;
  std::map<std::string, File> files_;
  std::map<std::string, Error> faults_;
  uint64_t epoch_ = 1;  // Advances when events are lost.

  // The outstanding work, most urgent first.
  bool more_events_ = false;
  std::set<std::string> queue_;  // To be read, whatever their stamps.
  std::set<std::pair<Time, std::string>> timers_;
  std::optional<Sweep> sweep_;
  std::set<std::string> unswept_;
  bool rescanning_ = false;
  bool working_ = false;
  int64_t work_ = 0;
};

}  // namespace pqkx::config
