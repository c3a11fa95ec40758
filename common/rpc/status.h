// The one mapping between Error and grpc::Status.
#pragma once

#include <grpcpp/support/status.h>

#include <string>
#include <string_view>

#include "pqkx/result.h"

namespace pqkx::rpc {

grpc::Status ToGrpcStatus(const Error& error);

// `status` is not OK. Its text comes from the other side, so it passes through Printable.
Error FromGrpcStatus(const grpc::Status& status);

// The same for the end of a call to another host, as exchange::Channel reports it.
Error RemoteError(const grpc::Status& status);

// Text that is safe for a terminal or a log: any byte but printable ASCII becomes \xNN, and a
// flood is cut short.
std::string Printable(std::string_view text);

}  // namespace pqkx::rpc
