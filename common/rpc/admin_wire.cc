#include "common/rpc/admin_wire.h"

#include "common/rpc/wire.h"

namespace pqkx::rpc {
namespace {

static_assert(static_cast<int>(Role::kNone) == v1::ROLE_UNSPECIFIED &&
              static_cast<int>(Role::kInitiator) == v1::ROLE_INITIATOR &&
              static_cast<int>(Role::kResponder) == v1::ROLE_RESPONDER &&
              static_cast<int>(Role::kFollower) == v1::ROLE_FOLLOWER);

void WriteInstantKeys(const client::InstantKeyStatus& keys, v1::InstantKeyStatus& message) {
  if (keys.expires_in) *message.mutable_expires_in() = ToProto(*keys.expires_in);
  message.set_made(keys.made);
  message.set_claimed(keys.claimed);
  message.set_held(keys.held);
  message.set_dropped(keys.dropped);
}

client::InstantKeyStatus ReadInstantKeys(const v1::InstantKeyStatus& message) {
  client::InstantKeyStatus keys{
      {}, message.made(), message.claimed(), message.held(), message.dropped()};
  if (message.has_expires_in()) keys.expires_in = FromProto(message.expires_in());
  return keys;
}

void WritePeer(const client::PeerStatus& peer, v1::PeerStatus& message) {
  message.set_name(peer.name);
  message.set_fingerprint(peer.fingerprint);
  message.set_endpoint(peer.endpoint);
  message.set_scheme(peer.scheme);
  message.set_stored_keys(peer.stored_keys);
  message.set_role(static_cast<v1::Role>(peer.role));
  message.set_last_error(peer.last_error);
  message.set_expect_rotation(peer.expect_rotation);
  message.set_wireguard(peer.wireguard);
  message.set_fault(peer.fault);
  message.set_failures(peer.failures);
  message.set_instant(peer.instant);
  message.set_next_fingerprint(peer.next_fingerprint);
  message.set_switched(peer.switched);
  message.set_invitation(peer.invitation);
  WriteInstantKeys(peer.instant_keys, *message.mutable_instant_keys());
  if (peer.claim_window) *message.mutable_claim_window() = ToProto(*peer.claim_window);
  if (peer.rotate) *message.mutable_rotate() = ToProto(*peer.rotate);
  if (peer.keepalive) *message.mutable_keepalive() = ToProto(*peer.keepalive);
  if (peer.last_seen) *message.mutable_last_seen() = ToProto(*peer.last_seen);
  if (!peer.key) return;
  message.mutable_key()->set_id(peer.key->id);
  *message.mutable_key()->mutable_age() = ToProto(peer.key->age);
  *message.mutable_key()->mutable_expires_in() = ToProto(peer.key->expires_in);
}

client::PeerStatus ReadPeer(const v1::PeerStatus& message) {
  client::PeerStatus peer{
      .name = message.name(),
      .fingerprint = message.fingerprint(),
      .endpoint = message.endpoint(),
      .scheme = message.scheme(),
      .stored_keys = message.stored_keys(),
      .role = v1::Role_IsValid(message.role()) ? static_cast<Role>(message.role()) : Role::kNone,
      .last_error = message.last_error(),
      .expect_rotation = message.expect_rotation(),
      .wireguard = message.wireguard(),
      .fault = message.fault(),
      .failures = message.failures(),
      .instant = message.instant(),
      .next_fingerprint = message.next_fingerprint(),
      .switched = message.switched(),
      .invitation = message.invitation(),
      .instant_keys = ReadInstantKeys(message.instant_keys())};
  if (message.has_claim_window()) peer.claim_window = FromProto(message.claim_window());
  if (message.has_rotate()) peer.rotate = FromProto(message.rotate());
  if (message.has_keepalive()) peer.keepalive = FromProto(message.keepalive());
  if (message.has_last_seen()) peer.last_seen = FromProto(message.last_seen());
  if (message.has_key()) {
    peer.key = {message.key().id(), FromProto(message.key().age()),
                FromProto(message.key().expires_in())};
  }
  return peer;
}

void WriteReplicas(const client::DaemonStatus& status, v1::GetStatusResponse& message) {
  if (!status.etcd) return;
  v1::EtcdStatus& etcd = *message.mutable_etcd();
  etcd.set_serving(status.etcd->serving);
  etcd.set_endpoint(status.etcd->endpoint);
  etcd.set_version(status.etcd->version);
  etcd.set_revision(status.etcd->revision);
  etcd.set_size_bytes(status.etcd->size_bytes);
  for (const client::ReplicaStatus& replica : status.replicas) {
    v1::ReplicaStatus& added = *message.add_replicas();
    added.set_name(replica.name);
    added.set_fingerprint(replica.fingerprint);
    added.set_self(replica.self);
    added.set_ready(replica.ready);
    added.set_starts_rotations(replica.starts_rotations);
    added.set_same_peers(replica.same_peers);
  }
}

void ReadReplicas(const v1::GetStatusResponse& message, client::DaemonStatus& status) {
  if (!message.has_etcd()) return;
  const v1::EtcdStatus& etcd = message.etcd();
  status.etcd = {etcd.serving(), etcd.endpoint(), etcd.version(), etcd.revision(),
                 etcd.size_bytes()};
  for (const v1::ReplicaStatus& replica : message.replicas()) {
    status.replicas.push_back({replica.name(), replica.fingerprint(), replica.self(),
                               replica.ready(), replica.starts_rotations(), replica.same_peers()});
  }
}

}  // namespace

v1::GetStatusResponse ToProto(const client::DaemonStatus& status) {
  v1::GetStatusResponse message;
  message.set_version(status.version);
  message.set_fingerprint(status.fingerprint);
  message.set_listen(status.listen);
  message.set_dir(status.dir);
  message.set_backend(status.backend);
  message.mutable_schemes()->Add(status.schemes.begin(), status.schemes.end());
  *message.mutable_uptime() = ToProto(status.uptime);
  for (const client::PeerStatus& peer : status.peers) WritePeer(peer, *message.add_peers());
  message.set_reload_error(status.reload_error);
  message.set_state_dir(status.state_dir);
  for (const std::string& range : status.trusted_proxies) message.add_trusted_proxies(range);
  message.mutable_problems()->Add(status.problems.begin(), status.problems.end());
  WriteReplicas(status, message);
  for (const client::SuspendedPeer& peer : status.suspended) {
    v1::SuspendedPeer& added = *message.add_suspended();
    added.set_name(peer.name);
    added.set_fingerprint(peer.fingerprint);
    added.set_reason(peer.reason);
    added.set_stored_keys(peer.stored_keys);
  }
  return message;
}

client::DaemonStatus FromProto(const v1::GetStatusResponse& message) {
  client::DaemonStatus status{
      .version = message.version(),
      .fingerprint = message.fingerprint(),
      .listen = message.listen(),
      .dir = message.dir(),
      .backend = message.backend(),
      .schemes = {message.schemes().begin(), message.schemes().end()},
      .uptime = FromProto(message.uptime()),
      .reload_error = message.reload_error(),
      .problems = {message.problems().begin(), message.problems().end()},
      .state_dir = message.state_dir(),
      .trusted_proxies = {message.trusted_proxies().begin(), message.trusted_proxies().end()}};
  for (const v1::PeerStatus& peer : message.peers()) status.peers.push_back(ReadPeer(peer));
  ReadReplicas(message, status);
  for (const v1::SuspendedPeer& peer : message.suspended()) {
    status.suspended.push_back(
        {peer.name(), peer.fingerprint(), peer.reason(), peer.stored_keys()});
  }
  return status;
}

}  // namespace pqkx::rpc
