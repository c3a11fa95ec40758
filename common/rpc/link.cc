#include "common/rpc/link.h"

#include <sstream>

#include "common/rpc/channel.h"
#include "common/rpc/status.h"

namespace pqkx::rpc {

void Link::Add(const std::shared_ptr<Call>& call, bool needs_stream) {
  calls_.insert(call);
  if (!needs_stream) return call->Begin();
  waiting_.push_back(call);
  BeginWaitingCalls();
}

void Link::Remove(const std::shared_ptr<Call>& call) {
  calls_.erase(call);
  if (streaming_.erase(call.get()) > 0) BeginWaitingCalls();
}

void Link::BeginWaitingCalls() {
  // A call may end inside Begin, and a long queue of those must not recurse.
  if (std::exchange(beginning_, true)) return;
  while (!closed_ && !waiting_.empty() && streaming_.size() < options_.max_streams) {
    const std::shared_ptr<Call> call = waiting_.front().lock();
    waiting_.pop_front();
    if (!calls_.contains(call)) continue;  // It timed out in the queue.
    streaming_.insert(call.get());
    call->Begin();
  }
  beginning_ = false;
}

const std::shared_ptr<grpc::Channel>& Link::channel() {
  if (!channel_) channel_ = NewChannel(address_, options_.keepalive);
  return channel_;
}

void Link::Distrust(const std::shared_ptr<grpc::Channel>& failed) {
  if (failed != channel_) return;
  for (const auto& stream : std::exchange(idle_, {})) stream->Cancel();
  channel_.reset();
  has_served_ = false;
}

std::shared_ptr<HandshakeStream> Link::TakeIdleStream() {
  // The daemon has retired the connection, and will soon cut the streams that are still on it.
  if (has_served_ && channel_->GetState(/*try_to_connect=*/false) != GRPC_CHANNEL_READY) {
    Distrust(channel_);
  }
  if (idle_.empty()) return nullptr;
  auto stream = std::move(idle_.back());
  idle_.pop_back();
  return stream;
}

void Link::KeepIdleStream(std::shared_ptr<HandshakeStream> stream) {
  stream->set_listener(weak_from_this());
  if (stream->channel() != channel_) return stream->Cancel();
  has_served_ = true;
  idle_.push_back(std::move(stream));
}

void Link::Close() {
  closed_ = true;
  for (const auto& call : std::exchange(calls_, {})) call->Cancel();
  Distrust(channel_);
}

void Link::OnResponse(HandshakeStream& stream, const v1::HandshakeResponse&) {
  std::erase(idle_, stream.shared_from_this());
  stream.Cancel();  // Nothing was asked.
}

void Link::OnEnd(HandshakeStream& stream, const grpc::Status& status) {
  std::erase(idle_, stream.shared_from_this());
  if (!closed_ && options_.on_stream_end) options_.on_stream_end(Explain(status, "idle"));
}

Error Link::Explain(const grpc::Status& status, std::string_view phase) const {
  if (status.ok()) {
    return Error(Reason::kUnavailable, address(), " closed the stream while ", phase);
  }
  const Error error = FromGrpcStatus(status);
  if (status.error_code() == grpc::UNIMPLEMENTED) {
    return Error(error.reason(), address(), " speaks gRPC but is not a pqkxd; check the port");
  }
  // gRPC refuses the Offer before the daemon sees which scheme it names.
  if (status.error_code() == grpc::RESOURCE_EXHAUSTED &&
      error.message().find("larger than max") != std::string::npos) {
    return Error(error.reason(), address(), " refused: ", error.message(),
                 "; a scheme with messages this large must be named in its `pqkxd --allow`");
  }
  if (!IsConnectionLoss(status)) {
    return Error(error.reason(), address(), " refused: ", error.message());
  }
  // gRPC chains its causes, as in "failed to connect to all addresses; last error: UNKNOWN: Failed
  // to connect to remote host: Connection refused".
  const std::string& text = error.message();
  if (phase != kConnecting) {
    return Error(Reason::kUnavailable, "lost ", address(), " while ", phase, ": ", text);
  }
  if (text.starts_with("DNS resolution failed")) {
    return Error(Reason::kUnavailable, "cannot resolve the name ", address_.host,
                 "; check its spelling, or use an IP address");
  }
  const size_t last = text.rfind(": ");
  return Error(Reason::kUnavailable, "cannot connect to ", address(), ": ",
               last == std::string::npos ? text : text.substr(last + 2),
               "; check that pqkxd is running there and listening on that address");
}

Error Link::TimedOut(client::Duration timeout, std::string_view phase) const {
  std::ostringstream seconds;
  seconds << std::chrono::duration<double>(timeout).count();
  return Error(Reason::kDeadlineExceeded, "timed out after ", seconds.str(), "s while ", phase,
               "; check that ", address(),
               " is a pqkxd that no firewall hides, or allow more time");
}

Error Link::Cancelled() const {
  return Error(Reason::kCancelled, "the call to ", address(), " was cancelled");
}

bool IsConnectionLoss(const grpc::Status& status) {
  const grpc::StatusCode code = status.error_code();
  return code == grpc::OK || code == grpc::UNAVAILABLE || code == grpc::CANCELLED ||
         code == grpc::DEADLINE_EXCEEDED || code == grpc::UNKNOWN;
}

}  // namespace pqkx::rpc
