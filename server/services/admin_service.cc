#include "common/rpc/wire.h"
#include "pqkx/v1/admin.grpc.pb.h"
#include "pqkx/version.h"
#include "server/services/call.h"
#include "server/services/service.h"

namespace pqkx::server {
namespace {

v1::Role RoleToProto(Role role) {
  if (role == Role::kNone) return v1::ROLE_UNSPECIFIED;
  if (role == Role::kInitiator) return v1::ROLE_INITIATOR;
  return role == Role::kResponder ? v1::ROLE_RESPONDER : v1::ROLE_FOLLOWER;
}

v1::PeerStatus StatusOf(const Peer& peer, Time now) {
  const config::Peer& config = peer.config();
  v1::PeerStatus status;
  status.set_name(config.name);
  status.set_fingerprint(config.fingerprint.ToHex());
  status.set_endpoint(config.EndpointText());
  status.set_scheme(config.scheme);
  status.set_stored_keys(peer.stored_keys());
  status.set_role(RoleToProto(peer.role()));
  if (config.rotate) *status.mutable_rotate() = rpc::ToProto(*config.rotate);
  if (const Rotation::InForce* key = peer.rotating_key()) {
    status.mutable_key()->set_id(key->secret.id().ToHex());
    *status.mutable_key()->mutable_age() = rpc::ToProto(now - key->since);
    *status.mutable_key()->mutable_expires_in() = rpc::ToProto(key->expires - now);
  }
  status.set_last_error(peer.last_error());
  return status;
}

class AdminService final : public Service {
 public:
  AdminService(Host& host, std::string listen) : host_(host), listen_(std::move(listen)) {}

  grpc::Service& methods() override { return methods_; }

  void Start() override {
    Serve(host_.loop(), methods_, &Methods::RequestGetStatus,
          [this](const auto& call) { call->Reply(GetStatus()); });
    Serve(host_.loop(), methods_, &Methods::RequestReload, [this](const auto& call) {
      if (const Status reloaded = host_.Reload(); !reloaded) return call->Refuse(reloaded.error());
      v1::ReloadResponse response;
      response.set_peers(host_.CurrentPeers().size());
      call->Reply(response);
    });
  }

 private:
  using Methods = v1::AdminService::AsyncService;

  v1::GetStatusResponse GetStatus() {
    const Host::Peers& peers = host_.CurrentPeers();
    const Time now = Clock::now();
    v1::GetStatusResponse status;
    status.set_version(std::string(Version()));
    status.set_fingerprint(host_.identity().fingerprint().ToHex());
    status.set_listen(listen_);
    status.set_dir(host_.paths().dir.string());
    status.set_backend(std::string(Catalog::Active().value()->backend()));
    for (const Kem* kem : host_.allowed()->kems()) status.add_schemes(kem->name());
    *status.mutable_uptime() = rpc::ToProto(now - started_);
    for (const auto& [name, peer] : peers) *status.add_peers() = StatusOf(*peer, now);
    status.set_reload_error(host_.reload_error());
    return status;
  }

  Host& host_;
  std::string listen_;
  Time started_ = Clock::now();
  Methods methods_;
};

}  // namespace

std::unique_ptr<Service> NewAdminService(Host& host, std::string listen) {
  return std::make_unique<AdminService>(host, std::move(listen));
}

}  // namespace pqkx::server
