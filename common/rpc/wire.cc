#include "common/rpc/wire.h"

#include <algorithm>

#include "common/rpc/parse.h"

namespace pqkx::rpc {
namespace {

Bytes Copied(const std::string& field) { return {field.begin(), field.end()}; }

// Leaves no copy of the secret in the message.
std::shared_ptr<const Enrolment> TakeEnrolment(v1::Enrolment& message) {
  std::string& secret = *message.mutable_secret();
  auto taken = std::make_shared<Enrolment>(Enrolment{SecretBytes(AsBytes(secret)), message.name()});
  Wipe(secret.data(), secret.size());
  return taken;
}

// One could be a restriction that the sender relies on.
Status RefuseUnknownFields(const google::protobuf::Message& message, std::string_view type) {
  const auto& unknown = message.GetReflection()->GetUnknownFields(message);
  if (unknown.empty()) return {};
  return Error(Reason::kInvalidArgument, type, " has the field number ", unknown.field(0).number(),
               ", which this daemon does not know; upgrade it");
}

}  // namespace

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

v1::HandshakeRequest ToProto(const exchange::Request& request) {
  v1::HandshakeRequest message;
  if (request.step == exchange::Request::Step::kConfirm) {
    message.mutable_confirm()->set_noise(request.noise.data(), request.noise.size());
    return message;
  }
  message.mutable_offer()->set_scheme(request.scheme);
  message.mutable_offer()->set_pattern(ToProto(request.pattern));
  message.mutable_offer()->set_noise(request.noise.data(), request.noise.size());
  return message;
}

Result<exchange::Request> FromProto(const v1::HandshakeRequest& request) {
  using Step = exchange::Request::Step;
  if (request.has_confirm()) {
    return exchange::Request{.step = Step::kConfirm, .noise = Copied(request.confirm().noise())};
  }
  if (!request.has_offer()) {
    return Error(Reason::kInvalidArgument,
                 "the request's step is empty; expected offer or confirm");
  }
  const Offer offer = PQKX_TRY(FromProto(request.offer()));
  return exchange::Request{Step::kOffer, request.offer().scheme(), offer.pattern,
                           Copied(request.offer().noise())};
}

v1::HandshakeResponse ToProto(const exchange::Response& response) {
  v1::HandshakeResponse message;
  if (response.step == exchange::Response::Step::kAnswer) {
    message.mutable_answer()->set_noise(response.noise.data(), response.noise.size());
  } else {
    message.mutable_done()->set_noise(response.noise.data(), response.noise.size());
  }
  return message;
}

exchange::Response FromProto(const v1::HandshakeResponse& response) {
  using Step = exchange::Response::Step;
  const size_t size = response.ByteSizeLong();
  if (response.has_answer()) return {Step::kAnswer, Copied(response.answer().noise()), size};
  if (response.has_done()) return {Step::kDone, Copied(response.done().noise()), size};
  return {.wire_bytes = size};
}

Bytes EncodeKeyRequest(const KeyRequest& request) {
  v1::KeyRequest message;
  message.set_label(request.label);
  message.set_length(request.length);
  message.set_lifetime_seconds(request.lifetime_seconds);
  message.set_rotation(request.rotation);
  message.set_claim_seconds(request.claim_seconds);
  if (request.enrolment) {
    message.mutable_enrolment()->mutable_secret()->assign(
        AsText(request.enrolment->secret.Expose()));
    message.mutable_enrolment()->set_name(request.enrolment->name);
  }
  Bytes payload(message.ByteSizeLong());
  message.SerializeWithCachedSizesToArray(payload.data());
  if (request.enrolment) TakeEnrolment(*message.mutable_enrolment());
  return payload;
}

Result<KeyRequest> DecodeKeyRequest(ByteView payload) {
  v1::KeyRequest message;
  if (!Parse(payload, message)) {
    return Error(Reason::kInvalidArgument, "the payload of Confirm must be a KeyRequest, or empty");
  }
  KeyRequest request{message.label(), message.length(), message.lifetime_seconds(),
                     message.rotation(), message.claim_seconds()};
  if (message.has_enrolment()) {
    request.enrolment = TakeEnrolment(*message.mutable_enrolment());
    PQKX_TRY(RefuseUnknownFields(message.enrolment(), "Enrolment"));
  }
  PQKX_TRY(RefuseUnknownFields(message, "KeyRequest"));
  return request;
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

}  // namespace pqkx::rpc
