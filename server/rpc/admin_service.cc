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
      administration_.reload([this, call](const Status& reloaded) {
        if (!reloaded) return call->Refuse(reloaded.error());
        v1::ReloadResponse response;
        response.set_peers(node_.peer_count());
        call->Reply(response);
      });
    });
  }

 private:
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
