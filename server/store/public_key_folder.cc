#include "server/store/public_key_folder.h"

#include <fcntl.h>
#include <spdlog/spdlog.h>

#include <cstring>
#include <utility>

#include "pqkx/config/descriptor.h"
#include "pqkx/config/files.h"

namespace pqkx::server {

Bytes PublicKeyFolder::Find(const Fingerprint& fingerprint) {
  constexpr size_t kLargestKey = 4096;
  const auto file = config::ReadFile(folder_ / fingerprint.ToHex(), kLargestKey);
  return file ? Bytes(file->Expose().begin(), file->Expose().end()) : Bytes();
}

void PublicKeyFolder::Keep(const PublicIdentity& identity) {
  const Status made = state_.Make(folder_);
  const config::Descriptor file(open((folder_ / identity.fingerprint().ToHex()).c_str(),
                                     O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0640));
  if (file && config::WriteAll(file.get(), identity.bytes())) return;
  if (std::exchange(warned_, true)) return;
  spdlog::warn("cannot keep public keys in {}: {}; after a restart they will be fetched again",
               folder_.string(), made ? std::strerror(errno) : made.error().message());
}

void PublicKeyFolder::Forget(const Fingerprint& fingerprint) {
  std::error_code harmless;
  std::filesystem::remove(folder_ / fingerprint.ToHex(), harmless);
}

}  // namespace pqkx::server
