#include "server/store/spool.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <fstream>
#include <utility>

#include "common/config/volatile_file.h"
#include "pqkx/config/descriptor.h"
#include "pqkx/config/files.h"
#include "pqkx/config/paths.h"

namespace pqkx::server {
namespace {

namespace fs = std::filesystem;

// The rest of the second is for the overwriting itself.
constexpr std::chrono::milliseconds kScrubAfter{500};
constexpr std::chrono::seconds kPauseAfterAFailedScrub{2};
constexpr std::chrono::seconds kFirstPauseToOpen{1};
constexpr std::chrono::seconds kLongestPauseToOpen{30};

constexpr std::string_view kDatabase = config::kStoreName;
constexpr std::array<std::string_view, 2> kDatabaseEndings{"", "-wal"};

constexpr std::string_view kKeepsTrying = "; pqkxd opens it once that is mended";
constexpr std::string_view kNeedsARestart = "; mend that, and restart pqkxd";

// Each of these stands for lost keys, and health fails until someone deletes it.
constexpr std::string_view kDamagedStart = "damaged";
constexpr std::string_view kLostName = "lost";

// The store's list of the marks of removals that it has obeyed.
constexpr std::string_view kObeyedMarksNote = "removals";

// Backup programs leave out a folder that has this file. See https://bford.info/cachedir/.
constexpr std::string_view kTagName = "CACHEDIR.TAG";
constexpr std::string_view kTag =
    "Signature: 8a477f597d28d172789f06886806bc55\n"
    "# pqkxd's keys wait here. A backup would keep them after they are spent.\n";

Error SpoolError(std::string_view deed, const fs::path& path) {
  return Error(Reason::kUnavailable, "cannot ", deed, " ", path.string(), ": ",
               std::generic_category().message(errno));
}

Status SyncFolderOf(const fs::path& path) {
  const config::Descriptor folder(open(path.parent_path().c_str(), O_RDONLY | O_CLOEXEC));
  return folder && fsync(folder.get()) == 0 ? Status() : SpoolError("sync the folder of", path);
}

Status OverwriteAndRemove(const fs::path& path) {
  const config::Descriptor file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  if (!file && (errno == ENOENT || errno == ENOTDIR)) return {};
  struct stat entry{};
  bool sound = file && fstat(file.get(), &entry) == 0;
  const Bytes zeros(1 << 16);
  for (off_t left = entry.st_size; sound && left > 0; left -= std::ssize(zeros)) {
    sound = config::WriteAll(file.get(), ByteView(zeros).first(std::min<off_t>(left, 1 << 16)));
  }
  return sound && fsync(file.get()) == 0 ? config::RemoveFile(path) : SpoolError("wipe", path);
}

// Not the device, whose number can change at a boot.
Result<std::string> PlaceOf(const fs::path& path) {
  struct statx file{};
  if (statx(AT_FDCWD, path.c_str(), 0, STATX_INO | STATX_BTIME, &file) != 0) {
    return SpoolError("examine", path);
  }
  if ((file.stx_mask & STATX_BTIME) == 0) return std::to_string(file.stx_ino);
  return std::to_string(file.stx_ino) + " " + std::to_string(file.stx_btime.tv_sec) + "." +
         std::to_string(file.stx_btime.tv_nsec);
}

// It differs once the file has been written anew.
std::string StampOf(const fs::path& file) {
  std::error_code gone;
  const auto written = fs::last_write_time(file, gone).time_since_epoch().count();
  const Result<std::string> place = PlaceOf(file);
  return place ? "[" + *place + " " + std::to_string(written) + "]" : "";
}

// Whether it is on another file system than the root's, which may then fail to be mounted.
bool IsMounted(const fs::path& path) {
  struct stat file{}, root{};
  return stat(path.c_str(), &file) == 0 && stat("/", &root) == 0 && file.st_dev != root.st_dev;
}

std::vector<fs::path> FilesIn(const fs::path& folder) {
  std::error_code unreadable;
  return {fs::directory_iterator(folder, unreadable), fs::directory_iterator()};
}

// It changes for as long as someone is copying a store there.
auto StampOfStoreIn(const fs::path& folder) {
  std::vector<std::pair<uintmax_t, fs::file_time_type>> stamp;
  stamp.reserve(kDatabaseEndings.size());
  for (const std::string_view ending : kDatabaseEndings) {
    const fs::path file = (folder / kDatabase) += ending;
    std::error_code missing;
    stamp.emplace_back(fs::file_size(file, missing), fs::last_write_time(file, missing));
  }
  return stamp;
}

std::string ThisBoot() {
  std::string id;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> id;
  return id;
}

}  // namespace

Spool::Spool(async::Executor& executor, Monitor& monitor, fs::path folder, StateFolder* state,
             bool wanted)
    : executor_(executor),
      monitor_(monitor),
      folder_(std::move(folder)),
      state_(state),
      witness_(state ? state->path() / config::kStoreWitnessName : "") {
  if (!wanted) {
    UseMemory(Error(Reason::kFailedPrecondition, "pqkxd.toml has keys = \"memory\""));
    return;
  }
  const std::optional<LastStore> last = ReadWitness();
  const Status on_disk = WhyNotOnDisk();
  const Status present = CheckNotAway(last, on_disk);
  if (!on_disk && present) {
    UseMemory(on_disk.error());
    monitor.Log(Monitor::Level::kWarning, "keys wait ", description_);
    return;
  }
  description_ = "in " + folder_.string();
  Result<Contents> contents = present ? Open(last) : present.error();
  if (!contents) {
    opened_ = contents.error();
    contents = Error(Reason::kUnavailable, opened_.error().message(),
                     state_ ? kKeepsTrying : kNeedsARestart);
    monitor.Log(Monitor::Level::kWarning,
                "cannot open the key store: ", contents.error().message());
    database_.reset();
    if (state_) OpenLater(kFirstPauseToOpen);
  }
  Start(std::move(contents));
}

void Spool::Start(Result<Contents> contents) {
  store_.emplace(executor_, monitor_, static_cast<Disk*>(this), std::move(contents));
  if (!database_) return;
  if (state_) store_->DropHandedOver();
  DropRemovedPeers();
  thread_ = std::thread([this] { Work(); });
}

void Spool::OpenLater(async::Duration pause) {
  opening_.Set(executor_.Now() + pause, [this, pause, stamp = StampOfStoreIn(folder_)] {
    if (stamp != StampOfStoreIn(folder_)) return OpenLater(kFirstPauseToOpen);
    // Those are only in the closed store's memory, and peers have made keys from them.
    const bool would_lose_keys = store_->HoldsTimedTrees();
    Result<Contents> contents = would_lose_keys ? opened_.error() : OpenAgain();
    if (!contents) {
      opened_ = contents.error();
      database_.reset();
      store_->StayClosed(Error(Reason::kUnavailable, opened_.error().message(),
                               would_lose_keys ? kNeedsARestart : kKeepsTrying));
      return OpenLater(std::min<async::Duration>(2 * pause, kLongestPauseToOpen));
    }
    opened_ = {};
    const auto peers = store_->KnownPeers();
    Start(std::move(contents));
    for (const auto& [name, identities] : peers) store_->Admit(name, identities);
    monitor_.Log(Monitor::Level::kInfo, "the key store is open");
    on_opened_();
  });
}

// Someone may be putting the store back, so one that has held keys is not replaced as at a start.
Result<Disk::Contents> Spool::OpenAgain() {
  PQKX_TRY(state_->Check());
  const std::optional<LastStore> last = ReadWitness();
  if (last && !config::MayExist(folder_ / kDatabase)) {
    return Away(last->was_mounted && !IsMounted(folder_) ? "its file system is not mounted"
                                                         : "its file is not there");
  }
  PQKX_TRY(WhyNotOnDisk());
  return Open(last);
}

void Spool::UseMemory(const Error& why) {
  description_ = "in memory, so a restart loses them: " + why.message();
  // Peers will end its trees, so it must not make keys from them if it is ever used again.
  for (const std::string_view ending : kDatabaseEndings) {
    const Status wiped = OverwriteAndRemove((folder_ / kDatabase) += ending);
    if (!wiped) found_at_start_ = "an earlier key store remains: " + wiped.error().message();
  }
  (void)config::RemoveFile(witness_);  // There seldom is one.
  store_.emplace(executor_);
}

std::optional<Spool::LastStore> Spool::ReadWitness() const {
  LastStore last{};
  std::ifstream file(witness_);
  if (!(file >> last.was_mounted >> std::ws) || !std::getline(file, last.place))
    return std::nullopt;
  return last;
}

// It follows the first write, so a store that never held anything is not missed. A state folder
// that takes no writes is reported by others.
void Spool::WriteWitness() {
  if (to_witness_.empty() || !state_ || !state_->Check()) return;
  const std::string text = std::exchange(to_witness_, {});
  if (!state_->Make(state_->path())) return;
  (void)config::WriteFile(witness_, AsBytes(text), {.replace = true});
}

// A store that may come back must not be replaced, by memory or by an empty one: the peers would
// hear that their keys are gone.
Status Spool::CheckNotAway(const std::optional<LastStore>& last, const Status& on_disk) const {
  std::error_code unreachable;
  if (!last || fs::exists(folder_ / kDatabase, unreachable) ||
      (on_disk && (IsMounted(folder_) || !last->was_mounted))) {
    return {};
  }
  return Away(on_disk ? "its file system is not mounted" : on_disk.error().message());
}

Error Spool::Away(std::string_view why) const {
  return Error(Reason::kUnavailable, "the store that was in ", folder_.string(), " is away: ", why,
               " (to give up its keys instead, delete ", witness_.string(), ")");
}

// A folder that exists and cannot be used may hold keys, so Open must fail on it instead.
Status Spool::WhyNotOnDisk() const {
  if (mkdir(folder_.c_str(), 0700) == 0) {
    (void)SyncFolderOf(folder_);  // One that cannot be read is synced with the first file in it.
  } else if (errno != EEXIST && errno != ENOSPC && errno != EDQUOT) {
    return SpoolError("make", folder_);
  }
  const fs::path tag = folder_ / kTagName;
  if (!config::MayExist(tag)) (void)config::WriteFile(tag, AsBytes(kTag), {});
  if (config::IsVolatile(tag)) {
    return Error(Reason::kFailedPrecondition, folder_.string(), " does not outlive a boot");
  }
  if (config::IsOnReadOnlyMount(folder_) && !config::MayExist(folder_ / kDatabase)) {
    return Error(Reason::kFailedPrecondition, folder_.string(), " is read-only");
  }
  return {};
}

Result<Disk::Contents> Spool::Open(const std::optional<LastStore>& last) {
  struct stat folder{};
  if (stat(folder_.c_str(), &folder) != 0) return SpoolError("use", folder_);
  // A volume's own folder may be another user's. The files are private either way.
  if (folder.st_uid == geteuid() && (folder.st_mode & 077) != 0 &&
      chmod(folder_.c_str(), 0700) != 0) {
    return SpoolError("make private", folder_);
  }
  Result<Contents> contents = ReadDatabase();
  const bool is_damaged = !contents && contents.error().reason() == Database::kDamaged;
  if (is_damaged) {
    monitor_.Log(Monitor::Level::kWarning, "the key store is set aside, since ",
                 contents.error().message());
    PQKX_TRY(SetAside());
    contents = ReadDatabase();
  }
  if (!contents) return contents;
  if (last && contents->records.empty()) {
    if (!is_damaged) {
      monitor_.Log(Monitor::Level::kWarning, "the key store has gone, so this is a new one");
      PQKX_TRY(config::WriteFile(folder_ / kLostName, {}, {.replace = true}));
    }
    (void)config::RemoveFile(witness_);  // If it stays, the loss is only reported again.
  }
  contents->is_stale = last && last->place != contents->place;
  const bool is_mounted = IsMounted(folder_);
  if (!last || contents->is_stale || contents->records.empty() || last->was_mounted != is_mounted) {
    to_witness_ = (is_mounted ? "1 " : "0 ") + contents->place + "\n";
  }
  return contents;
}

Status Spool::SetAside() {
  database_.reset();
  fs::path aside = (folder_ / kDamagedStart) += ".db";
  for (int count = 2; config::MayExist(aside); ++count) {
    aside = (folder_ / kDamagedStart) += "-" + std::to_string(count) + ".db";
  }
  for (const std::string_view ending : kDatabaseEndings) {
    const fs::path file = (folder_ / kDatabase) += ending;
    if (config::MayExist(file)) PQKX_TRY(config::RenameFile(file, fs::path(aside) += ending));
  }
  return {};
}

Result<Disk::Contents> Spool::ReadDatabase() {
  const fs::path path = folder_ / kDatabase;
  // SQLite gives the journal this file's mode. It would take one that it cannot write as read-only.
  if (!config::Descriptor(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600))) {
    return SpoolError("open", path);
  }
  database_ = PQKX_TRY(Database::Open(path));
  Records records = PQKX_TRY(database_->Read());
  PQKX_TRY(SyncFolderOf(path));
  return Contents{std::move(records), PQKX_TRY(PlaceOf(path)), ThisBoot()};
}

// `pqkx peer remove` leaves these marks while no daemon has the store open. Each counts once, even
// if it cannot be deleted, since the peer may have been added again.
void Spool::DropRemovedPeers() {
  const std::string_view obeyed = AsText(store_->FindNote(kObeyedMarksNote));
  std::vector<fs::path> marks;
  std::string stamps;
  for (const fs::path& folder : {folder_, witness_.parent_path()}) {
    for (const fs::path& file : FilesIn(folder)) {
      if (file.extension() != config::kRemovalMark) continue;
      const std::string stamp = StampOf(file);
      if (stamp.empty() || obeyed.find(stamp) == std::string_view::npos) {
        store_->Drop(PeerIdOf(file.stem().native()));
      }
      stamps += stamp;
      marks.push_back(file);
    }
  }
  if (marks.empty() && obeyed.empty()) return;
  store_->KeepNote(std::string(kObeyedMarksNote), SecretBytes(AsBytes(stamps)),
                   [marks](const Status& wiped) {
                     if (!wiped) return;
                     for (const fs::path& mark : marks) (void)config::RemoveFile(mark);
                   });
}

void Spool::DropPeer(const std::string& peer, async::Callback<Result<bool>> done) {
  const bool held = store_->Holds(PeerIdOf(peer));
  store_->Drop(PeerIdOf(peer));
  const auto conclude = [held, done = std::move(done)](const Status& wiped) {
    if (wiped) return done(held);
    done(Error(Reason::kFailedPrecondition, wiped.error().message(),
               "; mend that, and remove the peer again"));
  };
  if (opened_ || !state_) return store_->Sync(conclude);
  const Status made = state_->Make(state_->path());
  const fs::path mark = (state_->path() / peer) += config::kRemovalMark;
  conclude(made ? config::WriteFile(mark, {}, {.replace = true}) : made);
}

void Spool::Close() {
  opening_.Cancel();
  store_->Close();
}

std::vector<std::string> Spool::Problems() const {
  std::vector<std::string> problems = store_->Problems();
  if (!found_at_start_.empty()) problems.push_back(found_at_start_);
  for (const fs::path& file : FilesIn(folder_)) {
    const bool is_damaged =
        file.stem().native().starts_with(kDamagedStart) && file.extension() == ".db";
    if (!is_damaged && file.filename() != kLostName) continue;
    problems.push_back("any keys that waited here are lost, since the store " +
                       (is_damaged
                            ? "was damaged; delete " + file.string() + "*, which hold secrets"
                            : "had gone; delete " + file.string() + " to end this report"));
  }
  const std::scoped_lock lock(mutex_);
  if (!scrubbed_) {
    problems.push_back("spent keys cannot be overwritten: " + scrubbed_.error().message());
  }
  return problems;
}

void Spool::Write(std::shared_ptr<const Batch> batch, async::Callback<Status> done) {
  {
    const std::scoped_lock lock(mutex_);
    batch_ = std::move(batch);
    done_ = std::move(done);
  }
  woken_.notify_one();
}

void Spool::Work() {
  using Clock = std::chrono::steady_clock;
  std::optional<Clock::time_point> scrub_at = Clock::now();  // The last run may have been killed.
  const auto has_news = [this] { return batch_ || stopping_; };
  for (std::unique_lock lock(mutex_); !stopping_ || batch_;) {
    scrub_at ? void(woken_.wait_until(lock, *scrub_at, has_news)) : woken_.wait(lock, has_news);
    if (const auto batch = std::exchange(batch_, nullptr)) {
      auto done = std::exchange(done_, nullptr);
      lock.unlock();
      if (!scrub_at) scrub_at = Clock::now() + kScrubAfter;
      const Status outcome = database_->Write(*batch);
      if (outcome) WriteWitness();
      executor_.Post([done = std::move(done), outcome] { done(outcome); });
      lock.lock();
    }
    if (scrub_at && Clock::now() >= *scrub_at) {
      lock.unlock();
      const Status scrubbed = database_->Scrub();
      scrub_at = scrubbed ? std::nullopt : std::optional(Clock::now() + kPauseAfterAFailedScrub);
      lock.lock();
      scrubbed_ = scrubbed;
    }
  }
  if (scrub_at) (void)database_->Scrub();  // The next start tries again.
}

void Spool::Join() {
  if (!thread_.joinable()) return;
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  woken_.notify_one();
  thread_.join();
}

}  // namespace pqkx::server
