#include "common/rpc/status.h"

#include <algorithm>
#include <array>

#include "pqkx/bytes.h"

namespace pqkx::rpc {
namespace {

// gRPC drops the connection over trailers above 8 KiB, and may escape a byte into three.
constexpr size_t kLongestStatusText = 2400;

constexpr std::array<std::pair<Reason, grpc::StatusCode>, 13> kStatusCodes = {{
    {Reason::kInvalidArgument, grpc::INVALID_ARGUMENT},
    {Reason::kFailedPrecondition, grpc::FAILED_PRECONDITION},
    {Reason::kUnauthenticated, grpc::UNAUTHENTICATED},
    {Reason::kPermissionDenied, grpc::PERMISSION_DENIED},
    {Reason::kResourceExhausted, grpc::RESOURCE_EXHAUSTED},
    {Reason::kNotFound, grpc::NOT_FOUND},
    {Reason::kAlreadyExists, grpc::ALREADY_EXISTS},
    {Reason::kAborted, grpc::ABORTED},
    {Reason::kCancelled, grpc::CANCELLED},
    {Reason::kUnavailable, grpc::UNAVAILABLE},
    {Reason::kDeadlineExceeded, grpc::DEADLINE_EXCEEDED},
    {Reason::kUnimplemented, grpc::UNIMPLEMENTED},
    {Reason::kInternal, grpc::INTERNAL},
}};

}  // namespace

grpc::Status ToGrpcStatus(const Error& error) {
  const auto row = std::ranges::find_if(
      kStatusCodes, [&](const auto& candidate) { return candidate.first == error.reason(); });
  const std::string& text = error.message();
  return {row == kStatusCodes.end() ? grpc::INTERNAL : row->second,
          text.size() > kLongestStatusText ? text.substr(0, kLongestStatusText - 3) + "..." : text};
}

Error FromGrpcStatus(const grpc::Status& status) {
  const auto row = std::ranges::find_if(
      kStatusCodes, [&](const auto& candidate) { return candidate.second == status.error_code(); });
  const Reason reason = row == kStatusCodes.end() ? Reason::kInternal : row->first;
  if (status.error_message().empty()) {
    return Error(reason, "gRPC status ", static_cast<int>(status.error_code()));
  }
  return Error(reason, Printable(status.error_message()));
}

Error RemoteError(const grpc::Status& status) {
  Error error = FromGrpcStatus(status);
  const grpc::StatusCode code = status.error_code();
  if (code == grpc::CANCELLED || code == grpc::DEADLINE_EXCEEDED || code == grpc::UNKNOWN) {
    return Error(Reason::kUnavailable, error.message());
  }
  // The Offer is refused before the daemon sees which scheme it names.
  if (code == grpc::RESOURCE_EXHAUSTED &&
      error.message().find("larger than max") != std::string::npos) {
    return Error(error.reason(), error.message(),
                 "; a scheme with messages this large must be named in its `pqkxd --allow`");
  }
  return error;
}

std::string Printable(std::string_view text) {
  std::string printable;
  for (const uint8_t byte : AsBytes(text.substr(0, kLongestStatusText))) {
    if (byte >= ' ' && byte <= '~') {
      printable += static_cast<char>(byte);
    } else {
      printable += "\\x" + ToHex({&byte, 1});
    }
  }
  return text.size() > kLongestStatusText ? printable + "..." : printable;
}

}  // namespace pqkx::rpc
