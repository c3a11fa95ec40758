#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "server/node/key_watch.h"
#include "server/rpc/call.h"

namespace pqkx::server {

// Sends a state each time that it changes. At most one message is in flight and none is queued,
// so a slow reader costs no memory, and holds nobody up.
template <typename Request, typename Response>
class WatchStream : public Watcher,
                    public std::enable_shared_from_this<WatchStream<Request, Response>> {
 public:
  using Call = WatchCall<Request, Response>;

  explicit WatchStream(std::shared_ptr<Call> call) : call_(std::move(call)) {}

  void Changed() final {
    if (ending_) return;
    stale_ = true;
    Flush();
  }

  void End(const Error& error) final {
    if (!ending_) ending_ = error;
    Flush();
  }

 protected:
  // Calls Write with the state as it is now.
  virtual void WriteState() = 0;

  // `response` is serialised before this returns.
  void Write(const Response& response) {
    call_->writer.Write(response, call_->loop.Then([self = this->shared_from_this()](bool ok) {
      self->busy_ = !ok;  // After a failure the call is over.
      self->Flush();
    }));
  }

  async::Time Now() const { return call_->loop.Now(); }

 private:
  void Flush() {
    if (busy_ || !(stale_ || ending_)) return;
    busy_ = true;
    if (std::exchange(stale_, false)) return WriteState();
    call_->writer.Finish(rpc::ToGrpcStatus(*ending_),
                         call_->loop.Then([self = this->shared_from_this()](bool /*ok*/) {}));
  }

  std::shared_ptr<Call> call_;
  bool busy_ = false;
  bool stale_ = false;
  std::optional<Error> ending_;
};

}  // namespace pqkx::server
