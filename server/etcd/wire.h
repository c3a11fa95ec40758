// Between etcd's messages and the replicas' own types.
#pragma once

#include "server/etcd/etcd.pb.h"
#include "server/replica/etcd.h"

namespace pqkx::server {

etcdpb::TxnRequest ToProto(const replica::Transaction& transaction);

// These take the strings out of the response.
Result<replica::Outcome> FromProto(etcdpb::TxnResponse& response, const replica::Transaction& sent);
replica::Page FromProto(etcdpb::RangeResponse& response);
Result<std::vector<replica::Record>> FromProto(etcdpb::WatchResponse& response);

}  // namespace pqkx::server
