#pragma once

#include "common/rpc/wire.h"
#include "pqkx/client/local_client.h"
#include "pqkx/v1/keys.pb.h"

namespace pqkx::client {

// Leaves no copy in the message.
inline Key TakeKey(v1::Key& message) {
  std::string& secret = *message.mutable_secret();
  Key key{message.id(), SecretBytes(AsBytes(secret)), rpc::FromProto(message.expires_in())};
  Wipe(secret.data(), secret.size());
  // The message may have waited in a buffer, which its `expires_in` leaves out.
  const auto now = async::BootClock::Now().time_since_epoch();
  key.expires_in = std::min(key.expires_in, rpc::FromProto(message.expires_at_boottime()) - now);
  key.expires_in = std::max(key.expires_in, async::Duration());
  return key;
}

}  // namespace pqkx::client
