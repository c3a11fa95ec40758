#pragma once

#include <grpcpp/security/credentials.h>

#include <filesystem>

#include "pqkx/result.h"

namespace pqkx::server {

// With TLS, etcd is known by ca.pem alone, never by the system's authorities. cert.pem and key.pem
// may both be left out.
Result<std::shared_ptr<grpc::ChannelCredentials>> LoadEtcdCredentials(
    bool tls, const std::filesystem::path& folder);

}  // namespace pqkx::server
