#pragma once

#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <memory>
#include <vector>

#include "server/services/service.h"
#include "server/services/socket_intake.h"

namespace pqkx::server {

// The one loop of a daemon. gRPC gives each thread that waits on a queue a turn at reading the
// sockets, so a second loop would put a thread hop into every step of a handshake.
std::unique_ptr<rpc::EventLoop> NewServerLoop();

// A gRPC server with reflection, whose calls arrive on the host's loop, and whose connections come
// from a Listener. It must be the first kind of gRPC server that the process makes.
class RpcServer {
 public:
  // ExchangeService and health, within the host's limits.
  static std::unique_ptr<RpcServer> ForNetwork(Host& host);

  // KeyService, AdminService and health. Its callers are trusted.
  static std::unique_ptr<RpcServer> ForLocalSocket(Host& host, std::string listen);

  ~RpcServer();

  // Takes over a connected, non-blocking socket. Never call it after Shutdown: gRPC would leak it.
  void Adopt(int fd);

  // Cancels the calls that are still open after `grace`. The loop must be running.
  void Shutdown(Clock::duration grace);

 private:
  RpcServer() = default;
  void Start(rpc::EventLoop& loop, grpc::ServerBuilder& builder, size_t largest_request_bytes);

  std::vector<std::unique_ptr<Service>> services_;
  std::unique_ptr<SocketIntake> intake_;
  std::unique_ptr<grpc::ServerCompletionQueue> unused_queue_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace pqkx::server
