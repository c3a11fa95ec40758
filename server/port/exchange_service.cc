#include "server/port/exchange_service.h"

#include "common/rpc/parse.h"
#include "pqkx/v1/exchange.grpc.pb.h"
#include "pqkx/version.h"
#include "server/port/responder_stream.h"

namespace pqkx::server {
namespace {

class ExchangeService final : public Service {
 public:
  ExchangeService(rpc::EventLoop& loop, Node& node, ConnectionTable& connections)
      : loop_(loop), node_(node), connections_(connections) {}

  grpc::Service& methods() override { return methods_; }

  void Start() override {
    Serve(loop_, methods_, &Methods::RequestGetInfo, [this](const auto& call) {
      v1::GetInfoRequest request;
      const Status parsed = rpc::Parse(call->request, request);
      parsed ? call->Reply(rpc::Serialize(GetInfo())) : call->Refuse(parsed.error());
    });
    Serve(loop_, methods_, &Methods::RequestHandshake, [this](const auto& call) {
      auto connection = connections_.Find(AddressOfCaller(call->context.peer()));
      ServeHandshakes(call, std::make_shared<ResponderSession>(node_, std::move(connection)));
    });
  }

 private:
  using Generated = v1::ExchangeService;
  using Methods =
      Generated::WithRawMethod_GetInfo<Generated::WithRawMethod_Handshake<Generated::Service>>;

  v1::GetInfoResponse GetInfo() const {
    v1::GetInfoResponse info;
    info.set_version(std::string(Version()));
    for (const Kem* kem : node_.allowed()->kems()) info.add_schemes(kem->name());
    info.set_identity_public_key(std::string(AsText(node_.identity().public_identity().bytes())));
    return info;
  }

  rpc::EventLoop& loop_;
  Node& node_;
  ConnectionTable& connections_;
  Methods methods_;
};

}  // namespace

std::unique_ptr<Service> NewExchangeService(rpc::EventLoop& loop, Node& node,
                                            ConnectionTable& connections) {
  return std::make_unique<ExchangeService>(loop, node, connections);
}

}  // namespace pqkx::server
