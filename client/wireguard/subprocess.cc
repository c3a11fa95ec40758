#include "wireguard/subprocess.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <system_error>

#include "pqkx/config/descriptor.h"
#include "pqkx/config/duration.h"

namespace pqkx::wireguard {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kLargestProgramOutput = 16 << 20;
constexpr size_t kLongestComplaint = 200;

class Pipe {
 public:
  Pipe() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) {
      throw std::system_error(errno, std::generic_category(), "cannot make a pipe");
    }
    reader_.emplace(ends[0]);
    writer_.emplace(ends[1]);
  }

  int reader() const { return reader_ ? reader_->get() : -1; }
  int writer() const { return writer_->get(); }
  void CloseWriter() { writer_.reset(); }

  // Takes what has come. At the end, or past the limit, it closes the reader.
  void Read() {
    if (size_ == buffer_.size()) {
      SecretBytes larger(2 * size_);
      std::ranges::copy(buffer_.Expose(), larger.Expose().begin());
      buffer_ = std::move(larger);
    }
    const auto room = buffer_.Expose().subspan(size_);
    const ssize_t count = TEMP_FAILURE_RETRY(read(reader(), room.data(), room.size()));
    size_ += std::max<ssize_t>(count, 0);
    if (count <= 0 || size_ >= kLargestProgramOutput) reader_.reset();
  }

  ByteView received() const { return buffer_.Expose().first(size_); }

 private:
  std::optional<config::Descriptor> reader_;
  std::optional<config::Descriptor> writer_;
  SecretBytes buffer_{4096};
  size_t size_ = 0;
};

// The child leads a process group, and has none of this program's signal settings.
Result<pid_t> Spawn(std::vector<std::string> command, const std::array<int, 3>& streams) {
  std::vector<char*> words(command.size() + 1);
  std::ranges::transform(command, words.begin(), [](std::string& word) { return word.data(); });

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int fd = 0; fd < 3; ++fd) posix_spawn_file_actions_adddup2(&actions, streams[fd], fd);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigaddset(&signals, SIGPIPE);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  pid_t child = 0;
  const int code = posix_spawnp(&child, words[0], &actions, &attributes, words.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (code == 0) return child;
  return Error(Reason::kFailedPrecondition, "cannot run ", command[0], ": ",
               std::generic_category().message(code), "; install it, or add its folder to PATH");
}

// The timeout for poll() that ends no earlier than `deadline`, or after an hour.
int MillisecondsUntil(Clock::time_point deadline) {
  const Clock::time_point now = Clock::now();
  const auto wait = std::clamp(deadline, now, now + std::chrono::hours(1)) - now;
  return static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(wait).count());
}

// Collects the child's output until it exits. Empty if it is still running at the deadline.
std::optional<int> AwaitExit(pid_t child, Pipe& out, Pipe& err, Clock::time_point deadline) {
  while (Clock::now() < deadline) {
    const bool closed = out.reader() < 0 && err.reader() < 0;
    if (int status = 0; closed && waitpid(child, &status, WNOHANG) == child) return status;

    // Once both pipes are closed, the exit is usually microseconds away.
    std::array<pollfd, 2> pipes{{{out.reader(), POLLIN}, {err.reader(), POLLIN}}};
    poll(pipes.data(), pipes.size(), closed ? 1 : MillisecondsUntil(deadline));
    if (pipes[0].revents != 0) out.Read();
    if (pipes[1].revents != 0) err.Read();
  }
  return std::nullopt;
}

std::string Complaint(int status, std::string_view said, std::string_view input) {
  if (!input.empty() && said.find(input) != std::string_view::npos) {
    return "its message is withheld, since it quotes the key";
  }
  said = said.substr(0, std::min(said.find('\n'), kLongestComplaint));
  if (!said.empty()) return std::string(said);
  return WIFEXITED(status) ? "exit status " + std::to_string(WEXITSTATUS(status))
                           : "signal " + std::to_string(WTERMSIG(status));
}

}  // namespace

Result<SecretBytes> RunProgram(const std::vector<std::string>& command, ByteView input,
                               std::chrono::microseconds timeout) {
  const std::string name = "`" + command.at(0) + " " + command.at(1) + "`";
  Pipe in;
  Pipe out;
  Pipe err;
  if (!config::WriteAll(in.writer(), input)) return Error(Reason::kInternal, "cannot feed ", name);
  in.CloseWriter();
  const auto child = PQKX_TRY(Spawn(command, {in.reader(), out.writer(), err.writer()}));
  out.CloseWriter();
  err.CloseWriter();

  const std::optional<int> status = AwaitExit(child, out, err, Clock::now() + timeout);
  if (!status) {
    kill(-child, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
    return Error(Reason::kDeadlineExceeded, name, " did not finish within ",
                 config::DurationText(timeout));
  }
  if (*status == 0) return SecretBytes(out.received());
  return Error(Reason::kFailedPrecondition, name,
               " failed: ", Complaint(*status, AsText(err.received()), AsText(input)));
}

}  // namespace pqkx::wireguard
