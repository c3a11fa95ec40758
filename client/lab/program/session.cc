#include "lab/program/session.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <ctime>

#include "lab/result_file.h"
#include "lab/sheets.h"
#include "pqkx/config/files.h"
#include "pqkx/text.h"

namespace pqkx::lab {
namespace {

constexpr size_t kLongestLabel = 200;

std::atomic<bool> stop_requested = false;

void HandleStopSignals(void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART | SA_RESETHAND;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

std::string UtcNow() {
  const time_t now = time(nullptr);
  tm utc{};
  std::array<char, 32> text{};
  strftime(text.data(), text.size(), "%FT%TZ", gmtime_r(&now, &utc));
  return text.data();
}

std::string ShortText(const Arguments& arguments, const std::string& option) {
  if (arguments.Text(option).size() <= kLongestLabel) return arguments.Text(option);
  throw UsageError(fmt::format("{}: give at most {} bytes of text", option, kLongestLabel));
}

// So that a long run is not made for nothing.
void CheckOutputFile(const std::filesystem::path& file) {
  const std::filesystem::path folder = file.has_parent_path() ? file.parent_path() : ".";
  if (access((folder / "").c_str(), W_OK) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot write " + file.string());
  }
  const auto status = std::filesystem::symlink_status(file);
  if (file.empty() || (exists(status) && !is_regular_file(status))) {
    throw UsageError("--output: " + Quoted(file.string()) + " is not an ordinary file");
  }
}

}  // namespace

std::vector<const Kem*> ChosenSchemes(const Arguments& arguments, const Catalog& catalog) {
  std::vector<const Kem*> chosen;
  const auto choose = [&](const Kem* kem) {
    if (std::ranges::count(chosen, kem) == 0) chosen.push_back(kem);
  };
  for (const std::string& word : arguments.Schemes("--scheme")) {
    const auto in_group = [&](const Kem* kem) {
      return word == "all" || word == Name(kem->info().tier);
    };
    if (std::ranges::any_of(catalog.kems(), in_group)) {
      for (const Kem* kem : catalog.kems()) {
        if (in_group(kem)) choose(kem);
      }
      continue;
    }
    choose(cli::ValueOfOption("--scheme", catalog.Find(word)));
  }
  if (arguments.Has("--scheme") && chosen.empty()) {
    throw UsageError("--scheme: name a scheme; `pqkx schemes` lists them");
  }
  return chosen;
}

std::optional<int> ChosenCount(const Arguments& arguments) {
  if (!arguments.Has("--count")) return std::nullopt;
  return arguments.Integer("--count", 1, 100'000);
}

BenchSession::BenchSession(const Arguments& arguments)
    : arguments_(arguments),
      catalog_(*Catalog::Active().value()),
      run_{.label = ShortText(arguments, "--label"),
           .started = UtcNow(),
           .environment = ReadEnvironment()},
      on_terminal_(isatty(STDERR_FILENO) == 1) {
  if (arguments.json() && arguments.Has("--csv")) {
    throw UsageError("give --json or --csv, not both; -o FILE saves JSON beside either");
  }
  if (arguments.Has("--output")) CheckOutputFile(arguments.Text("--output"));
  run_.environment.backend = catalog_.backend();
  if (const std::string declared = ShortText(arguments, "--emulated"); !declared.empty()) {
    std::optional<std::string>& emulation = run_.environment.emulation;
    emulation = emulation ? *emulation + "; " + declared : declared;
  }
  HandleStopSignals([](int) { stop_requested = true; });
}

BenchSession::~BenchSession() {
  ClearBar();
  HandleStopSignals(SIG_DFL);
}

void BenchSession::Show(double done, std::string_view task) {
  constexpr int kWidth = 24;
  if (!on_terminal_) return;
  const Clock::time_point now = Clock::now();
  if (bar_drawn_ && now - *bar_drawn_ < std::chrono::milliseconds(100)) return;
  bar_drawn_ = now;
  const std::string bar(static_cast<size_t>(done * kWidth), '#');
  fmt::print(stderr, "\r[{:<{}}] {:3.0f}% {:.40}\033[K", bar, kWidth, done * 100, task);
}

void BenchSession::ClearBar() {
  if (std::exchange(bar_drawn_, std::nullopt)) std::fputs("\r\033[K", stderr);
}

bool BenchSession::stopped() const { return stop_requested; }

int BenchSession::Finish() {
  ClearBar();
  run_.interrupted = stopped();
  run_.environment.throttling = throttling_.Finish();

  // Saved first, since a closed pipe would end the program; its failure is reported last.
  const std::string json = ToJson(run_);
  const Status saved = arguments_.Has("--output")
                           ? config::WriteFile(arguments_.Text("--output"), AsBytes(json),
                                               {.mode = 0644, .replace = true})
                           : Status();
  if (arguments_.json() || arguments_.Has("--csv")) {
    fmt::print("{}", arguments_.json() ? json : ToCsv(run_));
    for (const std::string& caveat : Caveats(run_)) cli::Note(caveat);
  } else {
    fmt::print("{}", TerminalText(run_));
  }
  saved.value();
  return run_.interrupted ? cli::kFailure : cli::kSuccess;
}

}  // namespace pqkx::lab
