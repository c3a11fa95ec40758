#include "server/system/process.h"

#include <malloc.h>
#include <openssl/evp.h>
#include <sched.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "common/process/protect_secrets.h"
#include "pqkx/text.h"

namespace pqkx::server {

void PrepareProcess() {
  process::ForbidDumpsAndTraces();
  process::KeepSecretsOutOfSwap();
  // Threads take turns at the same work, so with a heap each, each would keep the memory of a peak.
  mallopt(M_ARENA_MAX, 1);
  umask(027);
  std::signal(SIGPIPE, SIG_IGN);  // A closed log pipe must not end the daemon.
  std::signal(SIGXFSZ, SIG_IGN);  // Nor must a key store that reaches `ulimit -f`.

  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  descriptors.rlim_cur = descriptors.rlim_max;
  setrlimit(RLIMIT_NOFILE, &descriptors);
}

Status CheckOpenSsl() {
  EVP_CIPHER* const cipher = EVP_CIPHER_fetch(nullptr, "ChaCha20-Poly1305", nullptr);
  const bool found = cipher != nullptr;
  EVP_CIPHER_free(cipher);
  if (found) return {};
  return Error(Reason::kFailedPrecondition,
               "OpenSSL offers no ChaCha20-Poly1305, which every handshake needs; enable its "
               "default provider, which a FIPS-only openssl.cnf leaves out");
}

size_t DescriptorLimit() { return sysconf(_SC_OPEN_MAX); }

size_t UsableCores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
  return std::max(1U, std::thread::hardware_concurrency());
}

void NotifyServiceManager(std::string_view state) {
  const char* variable = std::getenv("NOTIFY_SOCKET");
  if (variable == nullptr) return;
  const std::string_view path = variable;
  sockaddr_un address{.sun_family = AF_UNIX};
  const size_t length = path.copy(address.sun_path, sizeof address.sun_path);
  if (path.starts_with('@')) address.sun_path[0] = '\0';  // The abstract namespace.

  const int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  if (sendto(fd, state.data(), state.size(), MSG_DONTWAIT, reinterpret_cast<sockaddr*>(&address),
             offsetof(sockaddr_un, sun_path) + length) < 0) {
    spdlog::warn("cannot notify the service manager at {}: {}", Quoted(path), std::strerror(errno));
  }
  close(fd);
}

}  // namespace pqkx::server
