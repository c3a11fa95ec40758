// Conversions between a daemon's status and its protobuf form.
#pragma once

#include "pqkx/client/daemon_status.h"
#include "pqkx/v1/admin.pb.h"

namespace pqkx::rpc {

v1::GetStatusResponse ToProto(const client::DaemonStatus& status);
client::DaemonStatus FromProto(const v1::GetStatusResponse& message);

}  // namespace pqkx::rpc
