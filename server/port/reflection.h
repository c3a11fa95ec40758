#pragma once

#include <memory>

#include "server/port/served_call.h"

namespace pqkx::server {

// ServerReflectionInfo, by which a tool such as grpcurl learns of the port's services.
std::shared_ptr<ServedCall> NewReflectionCall();

}  // namespace pqkx::server
