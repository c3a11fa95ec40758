#include "common/rpc/parse.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/io/coded_stream.h>

namespace pqkx::rpc {
namespace {

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

// Whether every field ends inside its message, and `fields_left` covers them. Allocates nothing.
// The depth is that of `type`, since none of ours contains itself.
bool FieldsFit(ByteView bytes, const google::protobuf::Descriptor& type, int& fields_left) {
  google::protobuf::io::CodedInputStream input(bytes.data(), static_cast<int>(bytes.size()));
  while (input.BytesUntilLimit() > 0) {
    if (--fields_left < 0) return false;
    const uint32_t tag = input.ReadTag();
    uint64_t value = 0;
    switch (tag & 7) {
      case kVarint:
        if (tag == 0 || !input.ReadVarint64(&value)) return false;
        break;
      case kFixed64:
      case kFixed32:
        if (!input.Skip((tag & 7) == kFixed64 ? 8 : 4)) return false;
        break;
      case kDelimited: {
        int length = 0;
        if (!input.ReadVarintSizeAsInt(&length)) return false;
        const ByteView rest = bytes.subspan(input.CurrentPosition());
        if (!input.Skip(length)) return false;
        const auto* field = type.FindFieldByNumber(static_cast<int>(tag >> 3));
        const auto* inner = field ? field->message_type() : nullptr;
        if (inner && !FieldsFit(rest.first(length), *inner, fields_left)) return false;
        break;
      }
      default:
        return false;  // A group, which proto3 lacks, or no type at all.
    }
  }
  return true;
}

}  // namespace

Status Parse(ByteView bytes, google::protobuf::Message& message) {
  const google::protobuf::Descriptor& type = *message.GetDescriptor();
  int fields_left = kMostFields;
  if (FieldsFit(bytes, type, fields_left) &&
      message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    return {};
  }
  message.Clear();
  if (fields_left < 0) {
    return Error(Reason::kInvalidArgument, "the message has more than ", kMostFields, " fields");
  }
  return Error(Reason::kInvalidArgument, "the message is not a ", type.full_name());
}

}  // namespace pqkx::rpc
