// Turns gRPC's asynchronous methods into handlers that run on the event loop.
//
//   Serve(loop, service, &Service::RequestGetInfo, [](auto call) { call->Reply(Info()); });
#pragma once

#include <grpcpp/alarm.h>
#include <grpcpp/impl/codegen/proto_utils.h>
#include <grpcpp/server_context.h>
#include <grpcpp/support/async_stream.h>
#include <grpcpp/support/async_unary_call.h>

#include <memory>

#include "common/rpc/event_loop.h"
#include "common/rpc/status.h"

namespace pqkx::server {

// The loop's queue always comes from NewServerLoop.
inline grpc::ServerCompletionQueue* ServerQueue(rpc::EventLoop& loop) {
  return static_cast<grpc::ServerCompletionQueue*>(loop.queue());
}

template <typename Request, typename Response>
struct UnaryCall : std::enable_shared_from_this<UnaryCall<Request, Response>> {
  explicit UnaryCall(rpc::EventLoop& loop) : loop(loop) {}

  // `response` is serialised before this returns.
  void Reply(const Response& response) { writer.Finish(response, grpc::Status::OK, KeepAlive()); }
  void Refuse(const Error& error) { writer.FinishWithError(rpc::ToGrpcStatus(error), KeepAlive()); }

  void* KeepAlive() {
    return loop.Then([self = this->shared_from_this()](bool /*ok*/) {});
  }

  rpc::EventLoop& loop;
  grpc::ServerContext context;
  Request request;
  grpc::ServerAsyncResponseWriter<Response> writer{&context};
};

template <typename Request, typename Response>
struct WatchCall {
  grpc::ServerContext context;
  Request request;
  grpc::ServerAsyncWriter<Response> writer{&context};

  // Destroyed when the call is over, whichever side ended it.
  std::shared_ptr<void> attachment;
  grpc::Alarm never_started;
};

template <typename Request, typename Response>
struct DuplexCall {
  grpc::ServerContext context;
  grpc::ServerAsyncReaderWriter<Response, Request> stream{&context};
};

// Each RequestCall asks gRPC for one call, and passes it to `arrived` unless the server shuts down.
template <typename Service, typename Request, typename Response>
void RequestCall(rpc::EventLoop& loop, auto& service,
                 void (Service::*method)(grpc::ServerContext*, Request*,
                                         grpc::ServerAsyncResponseWriter<Response>*,
                                         grpc::CompletionQueue*, grpc::ServerCompletionQueue*,
                                         void*),
                 auto arrived) {
  const auto call = std::make_shared<UnaryCall<Request, Response>>(loop);
  void* tag = loop.Then([call, arrived](bool ok) {
    if (ok) arrived(call);
  });
  (service.*method)(&call->context, &call->request, &call->writer, loop.queue(), ServerQueue(loop),
                    tag);
}

template <typename Service, typename Request, typename Response>
void RequestCall(rpc::EventLoop& loop, auto& service,
                 void (Service::*method)(grpc::ServerContext*, Request*,
                                         grpc::ServerAsyncWriter<Response>*, grpc::CompletionQueue*,
                                         grpc::ServerCompletionQueue*, void*),
                 auto arrived) {
  const auto call = std::make_shared<WatchCall<Request, Response>>();
  void* over = loop.Then([call](bool /*ok*/) { call->attachment.reset(); });
  call->context.AsyncNotifyWhenDone(over);
  void* tag = loop.Then([call, arrived, over, &loop](bool ok) {
    if (ok) return arrived(call);
    // gRPC never delivers `over` for a call that did not start, and the loop would wait for it.
    call->never_started.Set(loop.queue(), gpr_inf_past(GPR_CLOCK_MONOTONIC), over);
  });
  (service.*method)(&call->context, &call->request, &call->writer, loop.queue(), ServerQueue(loop),
                    tag);
}

template <typename Service, typename Request, typename Response>
void RequestCall(rpc::EventLoop& loop, auto& service,
                 void (Service::*method)(grpc::ServerContext*,
                                         grpc::ServerAsyncReaderWriter<Response, Request>*,
                                         grpc::CompletionQueue*, grpc::ServerCompletionQueue*,
                                         void*),
                 auto arrived) {
  const auto call = std::make_shared<DuplexCall<Request, Response>>();
  void* tag = loop.Then([call, arrived](bool ok) {
    if (ok) arrived(call);
  });
  (service.*method)(&call->context, &call->stream, loop.queue(), ServerQueue(loop), tag);
}

// Passes each call of `method` to `handler`, until the server shuts down.
void Serve(rpc::EventLoop& loop, auto& service, auto method, auto handler) {
  RequestCall(loop, service, method, [=, &loop, &service](const auto& call) -> void {
    Serve(loop, service, method, handler);
    handler(call);
  });
}

}  // namespace pqkx::server
