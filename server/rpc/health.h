#pragma once

#include <string>
#include <vector>

#include "server/node/node.h"
#include "server/rpc/health.pb.h"

namespace pqkx::server {

// What gRPC's health service says, at the port and at the local socket.
class Health {
 public:
  using Request = grpc::health::v1::HealthCheckRequest;
  using Response = grpc::health::v1::HealthCheckResponse;

  // The full names of the services there.
  explicit Health(std::vector<std::string> services) : services_(std::move(services)) {}

  Result<Response> Check(const Node& node, const Request& request) const;

  // Tells the state now, and at each change until the handle is dropped.
  [[nodiscard]] async::Handle Watch(Node& node, const Request& request,
                                    const async::Callback<const Response&>& tell) const;

 private:
  bool Knows(const Request& request) const;

  std::vector<std::string> services_;
};

}  // namespace pqkx::server
