#pragma once

#include <google/protobuf/message.h>

#include <memory>

#include "common/async/executor.h"
#include "common/http2/grpc_session.h"

namespace pqkx::server {

class PortConnection;

// One call to the port. Each method has a subclass. Its connection owns it until the call is over,
// and then to the end of that turn.
class ServedCall : public std::enable_shared_from_this<ServedCall> {
 public:
  virtual ~ServedCall() = default;

  virtual void Start() {}

  // The next request comes only after a Send.
  virtual void OnRequest(ByteView request) = 0;

  // No more requests will come, and each has had its reply. It may be told more than once.
  virtual void OnLastRequest();

  // The call has ended, other than by Finish.
  virtual void OnGone() {}

 protected:
  // Each does nothing once the call is over.
  void Send(const google::protobuf::Message& reply);
  void SendQueued();
  void Finish(const Status& status);

 private:
  friend class PortConnection;

  PortConnection* connection_ = nullptr;  // Null once the call is over.
  http2::CallId id_ = 0;
  size_t request_bytes_ = 0;  // What the request that awaits its reply may hold meanwhile.
  std::optional<async::Timer> deadline_;
};

}  // namespace pqkx::server
