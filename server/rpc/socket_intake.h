#pragma once

#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_builder.h>

#include <memory>

namespace pqkx::server {

// Gives connected sockets to the server that `builder` makes, in the way that this gRPC offers.
// The server closes them.
#if __has_include(<grpcpp/passive_listener.h>)
// Not the external acceptor: in some versions after 1.51, a caller who has already hung up makes
// it leak the socket or abort.
class SocketIntake {
 public:
  explicit SocketIntake(grpc::ServerBuilder& builder) {
    builder.experimental().AddPassiveListener(grpc::InsecureServerCredentials(), listener_);
  }

  // It fails only after the server's shutdown.
  void Adopt(int fd) { listener_->AcceptConnectedFd(fd).IgnoreError(); }

 private:
  std::unique_ptr<grpc::experimental::PassiveListener> listener_;
};
#else
class SocketIntake {
 public:
  explicit SocketIntake(grpc::ServerBuilder& builder)
      : acceptor_(builder.experimental().AddExternalConnectionAcceptor(
            grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD,
            grpc::InsecureServerCredentials())) {}

  void Adopt(int fd) {
    grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters connection;
    connection.fd = fd;
    acceptor_->HandleNewConnection(&connection);
  }

 private:
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> acceptor_;
};
#endif

}  // namespace pqkx::server
