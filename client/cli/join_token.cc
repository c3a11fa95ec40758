#include "cli/join_token.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>

#include "pqkx/config/files.h"

namespace pqkx::cli {
namespace {

namespace fs = std::filesystem;

constexpr size_t kLargestTokenFile = 65'536;  // Room for the mail that it came in.

// A person ends what they paste with Enter, not with the end of the file.
config::Token ReadPastedToken() {
  Note("paste the token, and press Enter");
  SecretBytes pasted(kLargestTokenFile);
  for (size_t size = 0;;) {
    const auto rest = pasted.Expose().subspan(size);
    const ssize_t count = read(STDIN_FILENO, rest.data(), rest.size());
    size += std::max<ssize_t>(count, 0);
    auto token = config::ParseToken(pasted.Expose().first(size));
    pollfd more{STDIN_FILENO, POLLIN};
    if (token || count <= 0 || poll(&more, 1, /*timeout=*/500) <= 0)
      return std::move(token).value();
  }
}

}  // namespace

config::Token ReadToken(const Arguments& args) {
  const bool from_file = args.Has("--token-file") && args.Text("--token-file") != "-";
  if (!from_file && args.Has("--delete-token"))
    throw UsageError("--delete-token needs a --token-file");
  if (args.Has("--delete-token") && fs::is_other(args.Text("--token-file"))) {
    throw UsageError("--delete-token needs an ordinary file, not a pipe or a device");
  }
  if (!from_file && isatty(STDIN_FILENO) != 0) return ReadPastedToken();
  const SecretBytes text =
      (from_file ? config::ReadFile(args.Text("--token-file"), kLargestTokenFile)
                 : config::ReadOpenFile(STDIN_FILENO, "standard input", kLargestTokenFile))
          .value();
  return config::ParseToken(text.Expose()).value();
}

void DeleteToken(const fs::path& path) {
  const fs::path file = fs::canonical(path);
  const bool has_other_names = fs::hard_link_count(file) > 1;
  const Status removed = config::RemoveFile(file);
  // A link such as /dev/stdin still leads to the deleted file, and is not ours to delete.
  if (fs::is_symlink(path) && !fs::exists(path)) config::RemoveFile(path).value();
  if (!removed) {
    throw std::runtime_error("the token remains in " + file.string() + ": " +
                             removed.error().message());
  }
  if (has_other_names) {
    throw std::runtime_error("the token remains under another name, a hard link to " +
                             file.string() + "; find that and delete it");
  }
}

}  // namespace pqkx::cli
