#include "server/system/app_reloader.h"

#include <spdlog/spdlog.h>

#include <utility>

namespace pqkx::server {
namespace {

constexpr std::chrono::seconds kAppPollInterval{2};

}  // namespace

AppReloader::AppReloader(Node& node, net::Reactor& reactor, AppSockets& sockets,
                         const config::Paths& paths)
    : node_(node),
      executor_(node.environment().executor),
      reactor_(reactor),
      sockets_(sockets),
      folder_(paths),
      poll_(executor_) {
  folder_.Scan();
  node.apps().Set(folder_.apps());
  Report(sockets.Apply(folder_.apps()));
  node.apps().set_refresh([this](const std::string& name) {
    if (folder_.HasChanged(name)) Scan();
  });
  AwaitEvents();
}

void AppReloader::Reload(async::Callback<Status> done) {
  if (closed_) return done(Error(Reason::kUnavailable, "pqkxd is stopping"));
  waiting_.push_back(std::move(done));
  Scan();
}

void AppReloader::Close() {
  closed_ = true;
  poll_.Cancel();
  for (auto& done : std::exchange(waiting_, {})) Reload(std::move(done));
}

std::vector<Error> AppReloader::problems() const {
  std::vector<Error> all = folder_.problems();
  all.insert(all.end(), socket_faults_.begin(), socket_faults_.end());
  return all;
}

void AppReloader::Scan() {
  if (closed_) return;
  folder_.Scan();
  node_.apps().Set(folder_.apps());
  ++changes_under_way_;
  reactor_.Post([this, apps = folder_.apps()] {
    executor_.Post([this, faults = sockets_.Apply(apps)] {
      if (--changes_under_way_ == 0 && !closed_) Report(faults);
    });
  });
}

void AppReloader::Report(std::vector<Error> socket_faults) {
  socket_faults_ = std::move(socket_faults);
  const std::vector<Error> faults = problems();
  const std::set<std::string> before = std::exchange(logged_, {});
  for (const Error& fault : faults) {
    logged_.insert(fault.message());
    if (!before.contains(fault.message()))
      spdlog::error("serving all but this: {}", fault.message());
  }
  poll_.Cancel();
  if (folder_.needs_polling() || !faults.empty()) {
    poll_.Set(executor_.Now() + kAppPollInterval, [this] { Scan(); });
  }
  for (const auto& done : std::exchange(waiting_, {})) done(faults.empty() ? Status() : faults[0]);
}

void AppReloader::AwaitEvents() {
  if (folder_.descriptor() < 0) return;
  reactor_.Post([this, fd = folder_.descriptor()] {
    events_ = reactor_.OnceReadable(fd, [this] {
      executor_.Post([this] {
        if (closed_) return;
        if (folder_.TakeEvents()) Scan();
        AwaitEvents();
      });
    });
  });
}

}  // namespace pqkx::server
