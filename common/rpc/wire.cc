#include "common/rpc/wire.h"

#include <algorithm>

#include "common/rpc/parse.h"

namespace pqkx::rpc {

v1::Pattern ToProto(Pattern pattern) {
  if (pattern == Pattern::kNN) return v1::PATTERN_NN;
  return pattern == Pattern::kNK ? v1::PATTERN_NK : v1::PATTERN_IK;
}

Result<Offer> FromProto(const v1::Offer& offer) {
  for (const Pattern pattern : {Pattern::kNN, Pattern::kNK, Pattern::kIK}) {
    if (ToProto(pattern) == offer.pattern()) {
      return Offer{offer.scheme(), pattern, AsBytes(offer.noise())};
    }
  }
  return Error(Reason::kInvalidArgument, "Offer.pattern is ", static_cast<int>(offer.pattern()),
               " but must be PATTERN_NN, PATTERN_NK or PATTERN_IK");
}

Bytes EncodeKeyRequest(const KeyRequest& request) {
  v1::KeyRequest message;
  message.set_label(request.label);
  message.set_length(request.length);
  message.set_lifetime_seconds(request.lifetime_seconds);
  message.set_rotation(request.rotation);
  const std::string encoded = message.SerializeAsString();
  return {encoded.begin(), encoded.end()};
}

Result<KeyRequest> DecodeKeyRequest(ByteView payload) {
  v1::KeyRequest message;
  if (!Parse(payload, message)) {
    return Error(Reason::kInvalidArgument, "the payload of Confirm must be a KeyRequest, or empty");
  }
  // It could be a restriction that the sender relies on.
  if (const auto& unknown = v1::KeyRequest::GetReflection()->GetUnknownFields(message);
      !unknown.empty()) {
    return Error(Reason::kInvalidArgument, "KeyRequest has the field number ",
                 unknown.field(0).number(), ", which this daemon does not know; upgrade it");
  }
  return KeyRequest{message.label(), message.length(), message.lifetime_seconds(),
                    message.rotation()};
}

google::protobuf::Duration ToProto(std::chrono::nanoseconds duration) {
  google::protobuf::Duration message;
  message.set_seconds(duration / std::chrono::seconds(1));
  message.set_nanos(static_cast<int32_t>((duration % std::chrono::seconds(1)).count()));
  return message;
}

std::chrono::nanoseconds FromProto(const google::protobuf::Duration& duration) {
  constexpr int64_t kMost = INT64_MAX / 1'000'000'000 - 3;  // Leaves room for any `nanos`.
  return std::chrono::seconds(std::clamp<int64_t>(duration.seconds(), -kMost, kMost)) +
         std::chrono::nanoseconds(duration.nanos());
}

size_t MaxMessageSize(const Kem& kem) {
  constexpr size_t kRoom = 1024;  // For the other fields, and for a later version's payloads.
  return MaxNoiseMessageSize(kem) + kRoom;
}

}  // namespace pqkx::rpc
