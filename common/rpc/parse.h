// Protobuf messages from the network, whose senders are not trusted.
//
// Left to itself, protobuf reserves up to 50 MB for a length that a field merely claims, and spends
// about 64 bytes on an unknown field of two. So each is checked first.
#pragma once

#include <google/protobuf/message.h>

#include "pqkx/bytes.h"
#include "pqkx/result.h"

namespace pqkx::rpc {

// At every depth together. The longest real message lists the catalog's schemes.
inline constexpr int kMostFields = 1024;

// Takes memory in proportion to `bytes`. On failure, `message` is empty.
Status Parse(ByteView bytes, google::protobuf::Message& message);

}  // namespace pqkx::rpc
