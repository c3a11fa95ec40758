#include "server/node/allow_list.h"

#include <algorithm>

#include "pqkx/config/scheme_list.h"
#include "pqkx/handshake.h"

namespace pqkx::server {
namespace {

// The size of the longest protobuf message in a handshake with `kem`.
size_t MaxMessageSize(const Kem& kem) {
  constexpr size_t kRoom = 1024;  // For the other fields, and for a later version's payloads.
  return MaxNoiseMessageSize(kem) + kRoom;
}

}  // namespace

Result<AllowList> AllowList::Parse(std::string_view list, const std::vector<const Kem*>& kems) {
  const auto is_small = [](const Kem& kem) { return MaxMessageSize(kem) <= kLargeMessageBytes; };
  return AllowList(PQKX_TRY(config::ChooseSchemes(list, kems, is_small)));
}

size_t AllowList::LargestRequestBytes() const {
  size_t largest = kLargeMessageBytes;
  for (const Kem* kem : kems_) largest = std::max(largest, MaxMessageSize(*kem));
  return largest;
}

}  // namespace pqkx::server
