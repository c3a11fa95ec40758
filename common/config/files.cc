#include "pqkx/config/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <cerrno>
#include <csignal>
#include <deque>

#include "common/config/typed_text.h"
#include "pqkx/config/descriptor.h"

namespace pqkx::config {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kDraftName = ".pqkx-XXXXXX";

Error FileError(std::string_view action, const fs::path& path, int code = errno) {
  const auto error = [&](Reason reason, std::string_view remedy) {
    return Error(reason, "cannot ", action, ' ', path.string(), ": ",
                 std::generic_category().message(code), remedy);
  };
  switch (code) {
    case ENOENT:
      return error(Reason::kNotFound, "");
    case EEXIST:
      return error(Reason::kAlreadyExists, "");
    case EACCES:
    case EPERM:
      return error(Reason::kPermissionDenied, "; run this as its owner, or with sudo");
    case ENOSPC:
    case EDQUOT:
      return error(Reason::kResourceExhausted, "; free some space and try again");
    default:
      return error(Reason::kFailedPrecondition, "");
  }
}

fs::path FolderOf(const fs::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

// The functions that return bool leave the cause of a failure in errno.
bool InheritOwner(const Descriptor& file, const fs::path& path) {
  if (geteuid() != 0) return true;
  struct stat folder{};
  return stat(FolderOf(path).c_str(), &folder) == 0 &&
         fchown(file.get(), folder.st_uid, folder.st_gid) == 0;
}

bool SetOwner(const Descriptor& file, const WriteOptions& options) {
  if (!options.user && !options.group) return true;
  return fchown(file.get(), options.user.value_or(-1), options.group.value_or(-1)) == 0;
}

// A new name outlasts a power cut only once its folder is synced.
bool SyncFolderOf(const fs::path& path) {
  const Descriptor folder(open(FolderOf(path).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  return folder && fsync(folder.get()) == 0;
}

// While it lives, a signal such as Ctrl-C's waits, and so leaves no draft and no half of a batch.
class SignalsDeferred {
 public:
  SignalsDeferred() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before_);
  }
  ~SignalsDeferred() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

// A file under a hidden name beside its own. It is removed unless it is published.
class Draft {
 public:
  Draft(fs::path path, const WriteOptions& options) : path_(std::move(path)), options_(options) {}
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    if (!temporary_.empty()) unlink(temporary_.c_str());
  }

  // `sync` is fsync, syncfs or null.
  Status Write(ByteView contents, int (*sync)(int)) {
    struct stat old{};
    if (options_.replace && lstat(path_.c_str(), &old) == 0 && !S_ISREG(old.st_mode)) {
      return Error(Reason::kFailedPrecondition, "cannot replace ", path_.string(),
                   ": it is a folder, a link or a device; name an ordinary file");
    }
    std::string name = FolderOf(path_) / kDraftName;
    const Descriptor file(mkostemp(name.data(), O_CLOEXEC));
    if (!file) return FileError("write", path_);
    temporary_ = std::move(name);
    const bool written = WriteAll(file.get(), contents) && fchmod(file.get(), options_.mode) == 0 &&
                         (!options_.inherit_owner || InheritOwner(file, path_)) &&
                         SetOwner(file, options_) && (sync == nullptr || sync(file.get()) == 0);
    return written ? Status() : FileError("write", path_);
  }

  Status Publish() {
    // Unlike rename, link fails if the name is taken.
    const auto publish = options_.replace ? rename : link;
    if (publish(temporary_.c_str(), path_.c_str()) != 0) return FileError("write", path_);
    if (!options_.replace) unlink(temporary_.c_str());
    temporary_.clear();
    return {};
  }

 private:
  fs::path path_;
  WriteOptions options_;
  std::string temporary_;
};

}  // namespace

Result<SecretBytes> ReadFile(const fs::path& path, size_t size_limit) {
  // Opening a named pipe that has no writer would otherwise wait for ever.
  const Descriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file || fcntl(file.get(), F_SETFL, 0) != 0) return FileError("read", path);
  return ReadOpenFile(file.get(), path, size_limit);
}

Result<SecretBytes> ReadOpenFile(int fd, const fs::path& path, size_t size_limit) {
  SecretBytes buffer(size_limit + 1);
  for (size_t size = 0; size < buffer.size();) {
    const auto rest = buffer.Expose().subspan(size);
    const ssize_t count = TEMP_FAILURE_RETRY(read(fd, rest.data(), rest.size()));
    if (count < 0) return FileError("read", path);
    if (count == 0) return SecretBytes(buffer.Expose().first(size));
    size += count;
  }
  return Error(Reason::kInvalidArgument, path.string(), " is larger than the limit of ", size_limit,
               " bytes; check that it is the right file");
}

Status WriteFile(const fs::path& path, ByteView contents, const WriteOptions& options) {
  const SignalsDeferred deferred;
  Draft draft(path, options);
  PQKX_TRY(draft.Write(contents, fsync));
  PQKX_TRY(draft.Publish());
  return SyncFolderOf(path) ? Status() : FileError("sync the folder of", path);
}

Status WriteFiles(std::span<const FileToWrite> files, const WriteOptions& options) {
  if (files.empty()) return {};
  const FileToWrite& last = files.back();
  std::error_code harmless;
  for (const auto& entry : fs::directory_iterator(FolderOf(last.path), harmless)) {
    const std::string name = entry.path().filename();
    if (name.size() == kDraftName.size() && name.starts_with(".pqkx-"))
      unlink(entry.path().c_str());
  }
  if (files.size() == 1) return WriteFile(last.path, AsBytes(last.text), options);
  const SignalsDeferred deferred;
  std::deque<Draft> drafts;
  for (const FileToWrite& file : files) {
    Draft& draft = drafts.emplace_back(file.path, options);
    PQKX_TRY(draft.Write(AsBytes(file.text), &file == &last ? syncfs : nullptr));
  }
  for (Draft& draft : drafts) PQKX_TRY(draft.Publish());
  return SyncFolderOf(last.path) ? Status() : FileError("sync the folder of", last.path);
}

Status RemoveFile(const fs::path& path) {
  if (unlink(path.c_str()) != 0 || !SyncFolderOf(path)) return FileError("remove", path);
  return {};
}

Status RenameFile(const fs::path& from, const fs::path& to) {
  if (rename(from.c_str(), to.c_str()) != 0) return FileError("rename", from);
  const bool synced = SyncFolderOf(to) && (FolderOf(from) == FolderOf(to) || SyncFolderOf(from));
  return synced ? Status() : FileError("sync the folder of", to);
}

bool MayExist(const fs::path& path) {
  std::error_code doubt;
  return fs::symlink_status(path, doubt).type() != fs::file_type::not_found;
}

Status MakeFolder(const fs::path& path) {
  std::error_code unknown;
  if (fs::is_directory(path, unknown)) return {};
  if (path != FolderOf(path)) PQKX_TRY(MakeFolder(FolderOf(path)));
  if (mkdir(path.c_str(), 0750) != 0) {
    const int code = errno;
    if (fs::is_directory(path, unknown)) return {};
    return FileError("make the folder", path, code == EEXIST ? ENOTDIR : code);
  }
  const Descriptor folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (!folder || fchmod(folder.get(), 0750) != 0 || !InheritOwner(folder, path) ||
      !SyncFolderOf(path)) {
    return FileError("make the folder", path);
  }
  return {};
}

bool IsOnReadOnlyMount(const fs::path& path) {
  struct statvfs mount{};
  return statvfs(path.c_str(), &mount) == 0 && (mount.f_flag & ST_RDONLY) != 0;
}

std::string ShellWord(const fs::path& path) {
  if (IsWord("x" + path.string(), "/._-")) return path;
  std::string word = "'";
  for (const char letter : path.string()) word += letter == '\'' ? R"('\'')" : std::string{letter};
  return word + "'";
}

}  // namespace pqkx::config
