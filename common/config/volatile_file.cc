#include "common/config/volatile_file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <mntent.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cstdint>
#include <memory>
#include <string>

#include "pqkx/config/descriptor.h"

namespace pqkx::config {
namespace {

namespace fs = std::filesystem;

dev_t DeviceOf(const fs::path& path) {
  struct stat entry{};
  return stat(path.c_str(), &entry) == 0 ? entry.st_dev : 0;
}

bool IsOnRamDisk(const fs::path& path) {
  const dev_t device = DeviceOf(path);
  const std::string number = std::to_string(major(device)) + ":" + std::to_string(minor(device));
  std::error_code not_a_disk;
  const std::string name = fs::read_symlink("/sys/dev/block/" + number, not_a_disk).filename();
  return name.starts_with("zram") || name.starts_with("ram");
}

// Where an overlay keeps a file that was written to it. The path may lead nowhere from here.
fs::path InUpperLayer(const fs::path& file) {
  const std::unique_ptr<FILE, int (*)(FILE*)> mounts(setmntent("/proc/self/mounts", "re"),
                                                     endmntent);
  while (const mntent* mount = mounts ? getmntent(mounts.get()) : nullptr) {
    const char* const option = hasmntopt(mount, "upperdir");
    if (option == nullptr || DeviceOf(mount->mnt_dir) != DeviceOf(file.parent_path())) continue;
    const std::string_view value = std::string_view(option).substr(sizeof "upperdir");
    return value.substr(0, value.find(',')) / file.lexically_relative(mount->mnt_dir);
  }
  return {};
}

// The kernel drops a clean page on request, unless it has nowhere to read it from again. This sees
// through an overlay whose layers were left behind in the initramfs, or outside a container.
bool StaysInMemory(const fs::path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat entry{};
  // To anyone but the owner and root, mincore reports every page as resident.
  if (!file || fstat(file.get(), &entry) != 0 || (geteuid() != 0 && geteuid() != entry.st_uid) ||
      fdatasync(file.get()) != 0 || posix_fadvise(file.get(), 0, 0, POSIX_FADV_DONTNEED) != 0) {
    return false;
  }
  void* const page = mmap(nullptr, 1, PROT_NONE, MAP_SHARED, file.get(), 0);
  if (page == MAP_FAILED) return false;
  unsigned char resident = 0;
  const bool stays = mincore(page, 1, &resident) == 0 && (resident & 1) != 0;
  munmap(page, 1);
  return stays;
}

}  // namespace

bool IsVolatile(const fs::path& file) {
  struct statfs system{};
  if (statfs(file.c_str(), &system) != 0) return false;
  switch (static_cast<uint32_t>(system.f_type)) {
    case TMPFS_MAGIC:
    case RAMFS_MAGIC:
      return true;
    case OVERLAYFS_SUPER_MAGIC:
      return StaysInMemory(file) || IsVolatile(InUpperLayer(file));
    default:
      return IsOnRamDisk(file);
  }
}

}  // namespace pqkx::config
