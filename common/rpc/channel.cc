#include "common/rpc/channel.h"

#include <absl/synchronization/mutex.h>
#include <arpa/inet.h>
#include <grpc/grpc.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

namespace pqkx::rpc {
namespace {

// The scheme is always spelt out, or gRPC would take the host in `unix:7448` for one. An IP
// address skips the resolver's thread.
std::string TargetUri(const client::Address& address) {
  std::string text = address.ToString();
  if (text.starts_with('[')) {
    if (const size_t zone = text.find('%'); zone != std::string::npos) text.insert(zone + 1, "25");
    return "ipv6:" + text;
  }
  in_addr parsed;
  return (inet_pton(AF_INET, address.host.c_str(), &parsed) == 1 ? "ipv4:" : "dns:///") + text;
}

}  // namespace

std::shared_ptr<grpc::Channel> NewChannel(const client::Address& address, bool keepalive) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 500);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 5000);

  // A reply is measured only after it has been inflated, however large that makes it.
  arguments.SetInt(GRPC_COMPRESSION_CHANNEL_ENABLED_ALGORITHMS_BITSET, 1 << GRPC_COMPRESS_NONE);
  arguments.SetInt(GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION, 0);

  // Bandwidth probes would add a ping to most handshakes, and nothing reads channelz.
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_CHANNELZ, 0);

  if (keepalive) {
    using std::chrono::milliseconds;
    arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, milliseconds(kKeepaliveInterval).count());
    arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, milliseconds(kKeepaliveTimeout).count());
    // Later versions than 1.51 wait for this instead, and name it in no public header.
    arguments.SetInt("grpc.http2.ping_timeout_ms", milliseconds(kKeepaliveTimeout).count());
    arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  }
  return grpc::CreateCustomChannel(TargetUri(address), grpc::InsecureChannelCredentials(),
                                   arguments);
}

void PrepareGrpcLibrary() {
  [[maybe_unused]] static const bool prepared = [] {
    absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
    grpc_init();
    return true;
  }();
}

}  // namespace pqkx::rpc
