// Conversions between the core's types and their protobuf forms.
#pragma once

#include <google/protobuf/duration.pb.h>

#include <chrono>

#include "pqkx/handshake.h"
#include "pqkx/v1/exchange.pb.h"

namespace pqkx::rpc {

v1::Pattern ToProto(Pattern pattern);

// The result points into `offer`.
Result<Offer> FromProto(const v1::Offer& offer);

// The payload of Confirm. Decoding refuses an unknown field; KeyRequest::Check does the rest.
Bytes EncodeKeyRequest(const KeyRequest& request);
Result<KeyRequest> DecodeKeyRequest(ByteView payload);

google::protobuf::Duration ToProto(std::chrono::nanoseconds duration);

// Saturates at about 290 years either way.
std::chrono::nanoseconds FromProto(const google::protobuf::Duration& duration);

// The size of the longest protobuf message in a handshake with `kem`.
size_t MaxMessageSize(const Kem& kem);

}  // namespace pqkx::rpc
