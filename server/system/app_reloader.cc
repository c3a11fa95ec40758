#include "server/system/app_reloader.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "common/config/peer_file.h"

namespace pqkx::server {
namespace {

constexpr std::chrono::seconds kAppPollInterval{2};

}  // namespace

AppReloader::AppReloader(Node& node, net::Reactor& reactor, AppSockets& sockets,
                         config::FileFollower& follower, const config::Paths& paths)
    : node_(node),
      executor_(node.environment().executor),
      reactor_(reactor),
      sockets_(sockets),
      folder_(paths),
      poll_(executor_) {
  const auto take = [this](const std::filesystem::path& file,
                           const Result<std::string_view>& text) {
    folder_.SetFile(file, text);
    return Status();
  };
  follower.Follow({.path = config::AppsFolder(paths),
                   .wants = config::IsPeerFile,
                   .take = take,
                   .done = [this](bool /*sound*/) { Apply(); }},
                  executor_.Now());
  folder_.Parse();
  node.apps().Set(folder_.apps());
  Report(sockets.Apply(folder_.apps()));
  started_ = true;
}

void AppReloader::Reload(async::Callback<Status> done) {
  if (closed_) return done(Error(Reason::kUnavailable, "pqkxd is stopping"));
  waiting_.push_back(std::move(done));
  Apply();
}

void AppReloader::Close() {
  closed_ = true;
  poll_.Cancel();
  for (auto& done : std::exchange(waiting_, {})) Reload(std::move(done));
}

void AppReloader::Apply() {
  if (closed_ || !started_) return;
  folder_.Parse();
  node_.apps().Set(folder_.apps());
  ++changes_under_way_;
  reactor_.Post([this, apps = folder_.apps()] {
    executor_.Post([this, faults = sockets_.Apply(apps)] {
      if (--changes_under_way_ == 0 && !closed_) Report(faults);
    });
  });
}

void AppReloader::Report(const std::vector<Error>& socket_faults) {
  std::vector<Error> faults = folder_.problems();
  faults.insert(faults.end(), socket_faults.begin(), socket_faults.end());
  for (const Error& fault : faults) {
    if (std::ranges::count(faults_, fault.message(), &Error::message) > 0) continue;
    spdlog::error("serving all but this: {}", fault.message());
  }
  faults_ = std::move(faults);
  // A user may be added, or a socket's folder mended, with no change to any file here.
  faults_.empty() ? poll_.Cancel()
                  : poll_.Set(executor_.Now() + kAppPollInterval, [this] { Apply(); });
  const Status outcome = faults_.empty() ? Status() : faults_.front();
  for (const auto& done : std::exchange(waiting_, {})) done(outcome);
}

}  // namespace pqkx::server
