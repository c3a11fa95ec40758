#include "server/rpc/loop.h"

#include <grpcpp/server_builder.h>

#include "common/rpc/library.h"

namespace pqkx::server {

Loop::Loop(net::Reactor& main) : EventLoop(grpc::ServerBuilder().AddCompletionQueue()) {
  main.OnClockJump([this] {
    rpc::WakeGrpcTimers();
    Post([] {});  // Lifetimes may have ended during a suspend.
  });
}

void Loop::Start() {
  thread_ = std::thread([this] { Run(); });
}

void Loop::Join() {
  Stop();
  thread_.join();
}

}  // namespace pqkx::server
