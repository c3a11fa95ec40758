#pragma once

#include "server/port/connection_table.h"
#include "server/rpc/service.h"

namespace pqkx::server {

std::unique_ptr<Service> NewExchangeService(rpc::EventLoop& loop, Node& node,
                                            ConnectionTable& connections);

}  // namespace pqkx::server
