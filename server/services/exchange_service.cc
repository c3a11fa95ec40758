#include "common/rpc/parse.h"
#include "pqkx/v1/exchange.grpc.pb.h"
#include "pqkx/version.h"
#include "server/services/handshake_stream.h"
#include "server/services/service.h"

namespace pqkx::server {
namespace {

class ExchangeService final : public Service {
 public:
  explicit ExchangeService(Host& host) : host_(host) {}

  grpc::Service& methods() override { return methods_; }

  void Start() override {
    Serve(host_.loop(), methods_, &Methods::RequestGetInfo, [this](const auto& call) {
      v1::GetInfoRequest request;
      const Status parsed = rpc::Parse(call->request, request);
      parsed ? call->Reply(rpc::Serialize(GetInfo())) : call->Refuse(parsed.error());
    });
    Serve(host_.loop(), methods_, &Methods::RequestHandshake, [this](const auto& call) {
      std::make_shared<HandshakeStream>(host_, call, refusal_log_)->Start();
    });
  }

 private:
  using Generated = v1::ExchangeService;
  using Methods =
      Generated::WithRawMethod_GetInfo<Generated::WithRawMethod_Handshake<Generated::Service>>;

  v1::GetInfoResponse GetInfo() const {
    v1::GetInfoResponse info;
    info.set_version(std::string(Version()));
    for (const Kem* kem : host_.allowed()->kems()) info.add_schemes(kem->name());
    info.set_identity_public_key(std::string(AsText(host_.identity().public_identity().bytes())));
    return info;
  }

  Host& host_;
  Methods methods_;
  LogThrottle refusal_log_;
};

}  // namespace

std::unique_ptr<Service> NewExchangeService(Host& host) {
  return std::make_unique<ExchangeService>(host);
}

}  // namespace pqkx::server
