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

#include "common/rpc/status.h"
#include "server/rpc/loop.h"

namespace pqkx::server {

struct ServerCall {
  explicit ServerCall(Loop& loop) : loop(loop) {}

  // Keeps `work` until the call is over, whichever side ends it.
  void Attach(async::Handle work) {
    if (!over) attachment = std::move(work);
  }

  Loop& loop;
  grpc::ServerContext context;
  async::Handle attachment;
  bool over = false;
};

template <typename Request, typename Response>
struct UnaryCall : ServerCall, std::enable_shared_from_this<UnaryCall<Request, Response>> {
  using ServerCall::ServerCall;

  // `response` is serialised before this returns.
  void Reply(const Response& response) { writer.Finish(response, grpc::Status::OK, KeepAlive()); }
  void Refuse(const Error& error) { writer.FinishWithError(rpc::ToGrpcStatus(error), KeepAlive()); }

  void* KeepAlive() {
    return loop.Then([self = this->shared_from_this()](bool /*ok*/) {});
  }

  Request request;
  grpc::ServerAsyncResponseWriter<Response> writer{&context};
};

template <typename Request, typename Response>
struct WatchCall : ServerCall {
  using ServerCall::ServerCall;

  Request request;
  grpc::ServerAsyncWriter<Response> writer{&context};
};

inline grpc::ServerCompletionQueue* ServerQueue(Loop& loop) {
  return static_cast<grpc::ServerCompletionQueue*>(loop.queue());
}

// The tag for requesting `call`, which is passed to `arrived` unless the server shuts down.
template <typename Call>
void* OnArrival(const std::shared_ptr<Call>& call, const auto& arrived) {
  void* over = call->loop.Then([call](bool /*ok*/) {
    call->over = true;
    call->attachment.reset();
  });
  call->context.AsyncNotifyWhenDone(over);
  return call->loop.Then([call, arrived, over](bool ok) {
    if (ok) return arrived(call);
    // gRPC never delivers `over` for a call that did not start, and the loop would wait for it.
    const auto alarm = std::make_shared<grpc::Alarm>();
    alarm->Set(call->loop.queue(), gpr_inf_past(GPR_CLOCK_MONOTONIC), over);
    call->Attach(alarm);
  });
}

template <typename Service, typename Request, typename Response>
void RequestCall(Loop& loop, auto& service,
                 void (Service::*method)(grpc::ServerContext*, Request*,
                                         grpc::ServerAsyncResponseWriter<Response>*,
                                         grpc::CompletionQueue*, grpc::ServerCompletionQueue*,
                                         void*),
                 const auto& arrived) {
  const auto call = std::make_shared<UnaryCall<Request, Response>>(loop);
  (service.*method)(&call->context, &call->request, &call->writer, loop.queue(), ServerQueue(loop),
                    OnArrival(call, arrived));
}

template <typename Service, typename Request, typename Response>
void RequestCall(Loop& loop, auto& service,
                 void (Service::*method)(grpc::ServerContext*, Request*,
                                         grpc::ServerAsyncWriter<Response>*, grpc::CompletionQueue*,
                                         grpc::ServerCompletionQueue*, void*),
                 const auto& arrived) {
  const auto call = std::make_shared<WatchCall<Request, Response>>(loop);
  (service.*method)(&call->context, &call->request, &call->writer, loop.queue(), ServerQueue(loop),
                    OnArrival(call, arrived));
}

// Passes each call of `method` to `handler`, until the server shuts down.
void Serve(Loop& loop, auto& service, auto method, const auto& handler) {
  RequestCall(loop, service, method, [=, &loop, &service](const auto& call) -> void {
    Serve(loop, service, method, handler);
    handler(call);
  });
}

}  // namespace pqkx::server
