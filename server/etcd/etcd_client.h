#pragma once

#include "pqkx/config/settings.h"
#include "server/replica/etcd.h"
#include "server/rpc/loop.h"

namespace pqkx::server {

// etcd over gRPC. It uses one member at a time, and moves to the next when that fails. For https it
// reads ca.pem, cert.pem and key.pem in `credentials`: now, and again for each new connection.
Result<std::unique_ptr<replica::Etcd>> NewEtcdClient(Loop& loop, config::EtcdUrls urls,
                                                     const std::filesystem::path& credentials);

}  // namespace pqkx::server
