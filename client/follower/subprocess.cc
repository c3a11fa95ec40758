// This does without Boost.Process, since in 1.74 its timed wait takes over SIGCHLD, and its streams
// would keep copies of the key.
#include "follower/subprocess.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <optional>
#include <system_error>

#include "pqkx/config/descriptor.h"
#include "pqkx/config/duration.h"

namespace pqkx::follower {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kLongestComplaint = 200;
constexpr size_t kShortestKey = 16;
constexpr size_t kLargestKeptOutput = 4096;
constexpr int kLookForExitMs = 20;

// The shell ends at once, so the reader is nobody's child, and lasts until the last writer goes.
constexpr const char* kDiscardInput = "exec 3<&0; cd /; command -p cat <&3 >/dev/null 2>&1 &";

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
  int writer() const { return writer_ ? writer_->get() : -1; }
  void CloseWriter() { writer_.reset(); }

  // Gives what there is room for, and returns the rest. With none left, it closes the writer.
  ByteView Write(ByteView bytes) {
    fcntl(writer(), F_SETFL, O_NONBLOCK);
    bytes = bytes.subspan(std::max<ssize_t>(write(writer(), bytes.data(), bytes.size()), 0));
    if (bytes.empty()) CloseWriter();
    return bytes;
  }

  // Takes what has come, and keeps the start of it. At the end, it closes the reader.
  void Read() {
    const auto room = buffer_.Expose().subspan(size_);
    const ssize_t count = TEMP_FAILURE_RETRY(read(reader(), room.data(), room.size()));
    if (count <= 0) return reader_.reset();
    size_ = std::min(size_ + count, kLargestKeptOutput);
  }

  ByteView received() const { return buffer_.Expose().first(size_); }

 private:
  std::optional<config::Descriptor> reader_;
  std::optional<config::Descriptor> writer_;
  SecretBytes buffer_{2 * kLargestKeptOutput};
  size_t size_ = 0;
};

// The child leads a process group, and has none of this program's signal settings or descriptors.
Result<pid_t> Spawn(std::vector<std::string> command, const std::array<int, 3>& streams) {
  std::vector<char*> words(command.size() + 1);
  std::ranges::transform(command, words.begin(), [](std::string& word) { return word.data(); });

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int fd = 0; fd < 3; ++fd) posix_spawn_file_actions_adddup2(&actions, streams[fd], fd);
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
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

// Feeds the child and collects its output until it exits. Empty if it is still running at the
// deadline.
std::optional<int> AwaitExit(pid_t child, ByteView input, Pipe& in, Pipe& out, Pipe& err,
                             Clock::time_point deadline) {
  while (Clock::now() < deadline) {
    int status = 0;
    const bool exited = waitpid(child, &status, WNOHANG) == child;

    // Once both outputs are closed, the exit is usually microseconds away.
    const int wait_ms = out.reader() < 0 && err.reader() < 0 ? 1 : kLookForExitMs;
    std::array<pollfd, 3> pipes{
        {{in.writer(), POLLOUT}, {out.reader(), POLLIN}, {err.reader(), POLLIN}}};
    poll(pipes.data(), pipes.size(), exited ? 0 : wait_ms);
    if (pipes[0].revents != 0) input = in.Write(input);
    if (pipes[1].revents != 0) out.Read();
    if (pipes[2].revents != 0) err.Read();
    if (exited) return status;
  }
  return std::nullopt;
}

// A service dies of SIGPIPE at its next message unless its pipe has a reader, even after this
// program has ended.
Status KeepReading(const Pipe& pipe) {
  const int reader = pipe.reader();
  pollfd hang_up{reader, 0};
  if (reader < 0 || poll(&hang_up, 1, 0) > 0) return {};  // Every writer has gone.
  const pid_t shell = PQKX_TRY(Spawn({"/bin/sh", "-c", kDiscardInput}, {reader, reader, reader}));
  TEMP_FAILURE_RETRY(waitpid(shell, nullptr, 0));
  return {};
}

bool QuotesPartOf(std::string_view said, std::string_view input) {
  for (size_t at = 0; at + kShortestKey <= said.size(); ++at) {
    if (input.find(said.substr(at, kShortestKey)) != std::string_view::npos) return true;
  }
  return false;
}

std::string Complaint(int status, std::string_view said, std::string_view input) {
  if (QuotesPartOf(said.substr(0, kLongestComplaint + kShortestKey), input)) {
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
  const ByteView unwritten = in.Write(input);
  const auto child = PQKX_TRY(Spawn(command, {in.reader(), out.writer(), err.writer()}));
  out.CloseWriter();
  err.CloseWriter();

  const std::optional<int> status =
      AwaitExit(child, unwritten, in, out, err, Clock::now() + timeout);
  if (!status) {
    kill(-child, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  }
  PQKX_TRY(KeepReading(out));
  PQKX_TRY(KeepReading(err));
  if (!status) {
    return Error(Reason::kDeadlineExceeded, name, " did not finish within ",
                 config::DurationText(timeout));
  }
  if (*status == 0) return SecretBytes(out.received());
  return Error(Reason::kFailedPrecondition, name,
               " failed: ", Complaint(*status, AsText(err.received()), AsText(input)));
}

}  // namespace pqkx::follower
