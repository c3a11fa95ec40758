// Whole files, read within a size limit and written so that a power cut leaves the old or the new.
#pragma once

#include <filesystem>
#include <optional>
#include <span>

#include "pqkx/result.h"
#include "pqkx/secret.h"

namespace pqkx::config {

// The contents are wiped after use, since some files hold keys. kNotFound if there is no file.
Result<SecretBytes> ReadFile(const std::filesystem::path& path, size_t size_limit);

// The same from a descriptor, which may be a socket or another user's pipe. Errors name `path`.
Result<SecretBytes> ReadOpenFile(int fd, const std::filesystem::path& path, size_t size_limit);

struct WriteOptions {
  unsigned mode = 0600;        // Exactly these permissions, whatever the umask.
  bool replace = false;        // Otherwise an existing file is kAlreadyExists, and is left alone.
  bool inherit_owner = false;  // Root gives the file to the owner of its folder.
  std::optional<uint32_t> user;
  std::optional<uint32_t> group;
};

// Writes a temporary file beside `path`, syncs it and renames it.
Status WriteFile(const std::filesystem::path& path, ByteView contents, const WriteOptions& options);

struct FileToWrite {
  std::filesystem::path path;
  std::string text;
};

// The same for many files in one folder, with one sync for them all. None is renamed until all are
// written, so a full disk changes nothing. It clears away the drafts of a writer that was killed,
// so the caller must be the folder's only writer meanwhile.
Status WriteFiles(std::span<const FileToWrite> files, const WriteOptions& options);

// kNotFound if there is no file.
Status RemoveFile(const std::filesystem::path& path);

// Within one file system. It replaces any file at `to`.
Status RenameFile(const std::filesystem::path& from, const std::filesystem::path& to);

// Whether the folder has such an entry, even a broken link. Any doubt counts as yes.
bool MayExist(const std::filesystem::path& path);

// Makes the folder, with mode 0750 and its parent's owner, unless it exists.
Status MakeFolder(const std::filesystem::path& path);

// Then nobody can write to it or change its mode, as with a secret mounted in a container.
bool IsOnReadOnlyMount(const std::filesystem::path& path);

// The path as one word of a command that a message tells the user to run.
std::string ShellWord(const std::filesystem::path& path);

}  // namespace pqkx::config
