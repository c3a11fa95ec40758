#pragma once

#include "common/config/app_folder.h"
#include "server/system/app_sockets.h"

namespace pqkx::server {

// Keeps a node's applications, and their sockets, in line with DIR/apps. It lives on the node's
// executor, where a right is taken away; the sockets follow on the reactor.
class AppReloader {
 public:
  // On the reactor's thread, before either runs. The sockets are open when it returns.
  AppReloader(Node& node, net::Reactor& reactor, AppSockets& sockets, const config::Paths& paths);

  // Reads every file again. `done` is told of the first problem, once the sockets are as they say.
  void Reload(async::Callback<Status> done);

  // Ends any reload that is under way.
  void Close();

  std::vector<Error> problems() const;

 private:
  void Scan();
  void Report(std::vector<Error> socket_faults);
  void AwaitEvents();

  Node& node_;
  async::Executor& executor_;
  net::Reactor& reactor_;
  AppSockets& sockets_;
  config::AppFolder folder_;
  async::Timer poll_;
  async::Handle events_;  // For the reactor's thread alone.

  std::vector<Error> socket_faults_;
  std::set<std::string> logged_;
  size_t changes_under_way_ = 0;
  std::vector<async::Callback<Status>> waiting_;
  bool closed_ = false;
};

}  // namespace pqkx::server
