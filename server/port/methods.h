// What the port serves. The methods only translate: the state and the rules are in server/node.
#pragma once

#include <memory>
#include <string_view>

#include "server/node/inbound_connection.h"
#include "server/node/node.h"
#include "server/port/served_call.h"

namespace pqkx::server {

// Never null: the call of an unknown method refuses at its start.
std::shared_ptr<ServedCall> NewCall(std::string_view method, Node& node,
                                    const std::shared_ptr<InboundConnection>& connection);

}  // namespace pqkx::server
