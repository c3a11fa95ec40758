#pragma once

#include "server/node/key_api.h"

namespace pqkx::server {

// Makes keys with one peer: instant ones if it can, and otherwise by a few handshakes at a time, so
// that a large batch leaves room on the connection for other callers. It stops at the first
// failure. Keys that the peer already holds then expire there, since nobody has heard their ids.
//
// `calls` has an owner for each call of the same application. They share those few handshakes.
[[nodiscard]] async::Handle MakeKeys(const Node& node, std::shared_ptr<Peer> peer,
                                     KeyRequest request, size_t count, const CreateOptions& options,
                                     std::weak_ptr<void> calls,
                                     KeyApi::Done<std::vector<CreatedKey>> done);

}  // namespace pqkx::server
