#include <algorithm>

#include "common/rpc/parse.h"
#include "pqkx/text.h"
#include "server/rpc/health.grpc.pb.h"
#include "server/rpc/service.h"
#include "server/rpc/watch_stream.h"

namespace pqkx::server {
namespace {

using grpc::health::v1::Health;
using grpc::health::v1::HealthCheckRequest;
using grpc::health::v1::HealthCheckResponse;

HealthCheckResponse::ServingStatus HealthOf(const Node& node, bool known) {
  if (!known) return HealthCheckResponse::SERVICE_UNKNOWN;
  return node.CheckServing() ? HealthCheckResponse::SERVING : HealthCheckResponse::NOT_SERVING;
}

grpc::ByteBuffer HealthMessage(HealthCheckResponse::ServingStatus status) {
  HealthCheckResponse response;
  response.set_status(status);
  return rpc::Serialize(response);
}

class HealthWatch final : public WatchStream<grpc::ByteBuffer, grpc::ByteBuffer> {
 public:
  HealthWatch(std::shared_ptr<Call> call, bool known)
      : WatchStream(std::move(call)), known_(known) {}

  void Start(Node& node, const Source& source) {
    slot_ = node.streams().Admit(source, *this);
    const auto look = [this, &node](const std::string& /*name*/) {
      const auto status = HealthOf(node, known_);
      if (std::exchange(status_, status) != status) Changed();
    };
    changes_ = node.serving_changes().Add(look);
    look("");
  }

 private:
  void WriteState() override { Write(HealthMessage(status_)); }

  bool known_;
  HealthCheckResponse::ServingStatus status_ = HealthCheckResponse::UNKNOWN;
  async::Handle slot_;
  async::Handle changes_;
};

class HealthService final : public Service {
 public:
  HealthService(rpc::EventLoop& loop, Node& node, std::vector<std::string> names,
                SourceOf source_of)
      : loop_(loop), node_(node), names_(std::move(names)), source_of_(std::move(source_of)) {}

  grpc::Service& methods() override { return methods_; }

  void Start() override {
    Serve(loop_, methods_, &Methods::RequestCheck, [this](const auto& call) {
      HealthCheckRequest request;
      if (const Status parsed = rpc::Parse(call->request, request); !parsed) {
        return call->Refuse(parsed.error());
      }
      if (Knows(request)) return call->Reply(HealthMessage(HealthOf(node_, true)));
      call->Refuse(
          Error(Reason::kNotFound, "no service here is named ", Quoted(request.service())));
    });
    Serve(loop_, methods_, &Methods::RequestWatch, [this](const auto& call) {
      HealthCheckRequest request;
      const Status parsed = rpc::Parse(call->request, request);
      const auto watch = std::make_shared<HealthWatch>(call, Knows(request));
      call->Attach(watch);
      if (!parsed) return watch->End(parsed.error());
      watch->Start(node_, source_of_ ? source_of_(call->context.peer()) : "local");
    });
  }

 private:
  using Methods = Health::WithRawMethod_Check<Health::WithRawMethod_Watch<Health::Service>>;

  bool Knows(const HealthCheckRequest& request) const {
    return request.service().empty() || std::ranges::count(names_, request.service()) != 0;
  }

  rpc::EventLoop& loop_;
  Node& node_;
  std::vector<std::string> names_;
  SourceOf source_of_;
  Methods methods_;
};

}  // namespace

std::unique_ptr<Service> NewHealthService(rpc::EventLoop& loop, Node& node,
                                          std::vector<std::string> names, SourceOf source_of) {
  return std::make_unique<HealthService>(loop, node, std::move(names), std::move(source_of));
}

}  // namespace pqkx::server
