// Takes the place of server/etcd in the small build.
#include "server/system/replication.h"

namespace pqkx::server {

Result<std::unique_ptr<Replication>> OpenReplica(
    Loop& /*loop*/, Workers& /*workers*/, Monitor& /*monitor*/, const config::Paths& /*paths*/,
    const config::EtcdUrls& /*etcd*/, const std::string& /*address*/, OwnStore* /*own_store*/) {
  return Error(Reason::kUnimplemented,
               "this is the small build, which cannot be a replica; build without --small");
}

}  // namespace pqkx::server
