// The daemon's gRPC services. They only translate: the state and the rules are in server/node.
#pragma once

#include <grpcpp/impl/service_type.h>

#include <memory>
#include <string>

#include "common/rpc/event_loop.h"
#include "server/node/node.h"

namespace pqkx::server {

// Must outlive its server, and every call on the loop.
class Service {
 public:
  virtual ~Service() = default;

  virtual grpc::Service& methods() = 0;

  // Starts accepting calls, once the server has started.
  virtual void Start() = 0;
};

// What the operator can ask of the whole process.
struct Administration {
  std::function<client::DaemonStatus()> status;
  std::function<void(async::Callback<Status> done)> reload;
};

// For Unix sockets only. Every call is taken to be the `caller`'s. `in_use` is dropped once the
// server has shut down and the loop no longer refers to it.
std::unique_ptr<Service> NewKeyService(rpc::EventLoop& loop, Node& node, Caller caller,
                                       async::Handle in_use = nullptr);
std::unique_ptr<Service> NewAdminService(rpc::EventLoop& loop, Node& node,
                                         Administration administration);

// It knows the full service names in `names`. On the TCP port, `source_of` takes gRPC's name for a
// caller.
using SourceOf = std::function<Source(const std::string& uri)>;
std::unique_ptr<Service> NewHealthService(rpc::EventLoop& loop, Node& node,
                                          std::vector<std::string> names,
                                          SourceOf source_of = nullptr);

}  // namespace pqkx::server
