#include "cli/lab.h"

#include <unistd.h>

#include <system_error>

namespace pqkx::cli {

int StartLab(const Arguments& arguments) {
  const auto lab = std::filesystem::read_symlink("/proc/self/exe").replace_filename("pqkx-lab");
  execv(lab.c_str(), arguments.argv());
  const int cause = errno;
  throw std::runtime_error("cannot start " + lab.string() + ": " +
                           std::generic_category().message(cause) + "; install it beside pqkx");
}

}  // namespace pqkx::cli
