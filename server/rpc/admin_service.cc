#include "common/rpc/admin_wire.h"
#include "pqkx/v1/admin.grpc.pb.h"
#include "server/rpc/call.h"
#include "server/rpc/service.h"

namespace pqkx::server {
namespace {

class AdminService final : public Service {
 public:
  AdminService(Loop& loop, Node& node, Administration administration)
      : loop_(loop), node_(node), administration_(std::move(administration)) {}

  grpc::Service& methods() override { return methods_; }

  void Start() override {
    Serve(loop_, methods_, &Methods::RequestGetStatus,
          [this](const auto& call) { call->Reply(rpc::ToProto(administration_.status())); });
    Serve(loop_, methods_, &Methods::RequestReload, [this](const auto& call) {
      administration_.reload(call->request.keep_settings(), [this, call](const Status& reloaded) {
        if (!reloaded) return call->Refuse(reloaded.error());
        v1::ReloadResponse response;
        response.set_peers(node_.peer_count());
        call->Reply(response);
      });
    });
    Serve(loop_, methods_, &Methods::RequestChangeRegistry, [this](const auto& call) {
      const auto reply = [this, call](const Result<bool>& changed) {
        // To the caller, kUnavailable says that no daemon answers.
        if (!changed && changed.error().reason() == Reason::kUnavailable) {
          return call->Refuse(Error(Reason::kAborted, changed.error().message()));
        }
        if (!changed) return call->Refuse(changed.error());
        v1::ChangeRegistryResponse response;
        response.set_changed(*changed);
        if (call->request.has_lift()) {
          for (const auto& [name, text] : config::kRemoved.In(administration_.registry.records())) {
            response.add_removals(name);
          }
        }
        call->Reply(response);
      };
      if (const Status begun = Change(call->request, reply); !begun) reply(begun.error());
    });
  }

 private:
  // `done` runs unless this fails.
  Status Change(const v1::ChangeRegistryRequest& request,
                const async::Callback<Result<bool>>& done) const {
    using Request = v1::ChangeRegistryRequest;
    PQKX_TRY(node_.CheckOpen());
    if (!administration_.privileged) {
      return Error(Reason::kPermissionDenied,
                   "only root and the daemon's user may change who is a member; use sudo");
    }
    if (!request.has_remove_peer() && !administration_.registry.is_shared()) {
      return Error(Reason::kFailedPrecondition, "this daemon is no replica");
    }
    Members& members = administration_.members;
    switch (request.change_case()) {
      case Request::kRemovePeer:
        administration_.remove_peer(PQKX_TRY(config::ParsePeerName(request.remove_peer())), done);
        return {};
      case Request::kLift:
        members.Lift({request.lift().removals().begin(), request.lift().removals().end()}, done);
        return {};
      case Request::kInvite:
        members.Invite(
            PQKX_TRY(config::ParseInvitation(request.invite().text(), request.invite().id())),
            done);
        return {};
      case Request::kRevoke:
        members.Revoke(PQKX_TRY(config::ParseInvitationId(request.revoke())), done);
        return {};
      case Request::kRestore:
        administration_.restore(done);
        return {};
      default:
        return Error(Reason::kInvalidArgument, "the request names no change");
    }
  }

  using Methods = v1::AdminService::AsyncService;

  Loop& loop_;
  Node& node_;
  Administration administration_;
  Methods methods_;
};

}  // namespace

std::unique_ptr<Service> NewAdminService(Loop& loop, Node& node, Administration administration) {
  return std::make_unique<AdminService>(loop, node, std::move(administration));
}

}  // namespace pqkx::server
