#include <algorithm>

#include "pqkx/text.h"
#include "server/rpc/health.grpc.pb.h"
#include "server/rpc/health.h"
#include "server/rpc/service.h"
#include "server/rpc/watch_stream.h"

namespace pqkx::server {
namespace {

Health::Response::ServingStatus HealthOf(const Node& node, bool known) {
  if (!known) return Health::Response::SERVICE_UNKNOWN;
  return node.CheckServing() ? Health::Response::SERVING : Health::Response::NOT_SERVING;
}

class HealthWatch final : public WatchStream<Health::Request, Health::Response> {
 public:
  using WatchStream::WatchStream;

  void Start(Node& node, const Health& health, const Health::Request& request) {
    slot_ = node.streams().Admit("local", *this);
    changes_ = health.Watch(node, request, [this](const Health::Response& state) {
      state_ = state;
      Changed();
    });
  }

 private:
  void WriteState() override { Write(state_); }

  Health::Response state_;
  async::Handle slot_;
  async::Handle changes_;
};

class HealthService final : public Service {
 public:
  HealthService(Loop& loop, Node& node, std::vector<std::string> names)
      : loop_(loop), node_(node), health_(std::move(names)) {}

  grpc::Service& methods() override { return methods_; }

  void Start() override {
    Serve(loop_, methods_, &Methods::RequestCheck, [this](const auto& call) {
      const Result<Health::Response> state = health_.Check(node_, call->request);
      state ? call->Reply(*state) : call->Refuse(state.error());
    });
    Serve(loop_, methods_, &Methods::RequestWatch, [this](const auto& call) {
      const auto watch = std::make_shared<HealthWatch>(call);
      call->Attach(watch);
      watch->Start(node_, health_, call->request);
    });
  }

 private:
  using Methods = grpc::health::v1::Health::AsyncService;

  Loop& loop_;
  Node& node_;
  const Health health_;
  Methods methods_;
};

}  // namespace

bool Health::Knows(const Request& request) const {
  return request.service().empty() || std::ranges::count(services_, request.service()) != 0;
}

Result<Health::Response> Health::Check(const Node& node, const Request& request) const {
  if (!Knows(request)) {
    return Error(Reason::kNotFound, "no service here is named ", Quoted(request.service()));
  }
  Response response;
  response.set_status(HealthOf(node, /*known=*/true));
  return response;
}

async::Handle Health::Watch(Node& node, const Request& request,
                            const async::Callback<const Response&>& tell) const {
  auto look = [&node, tell, known = Knows(request),
               told = Response()](const std::string& /*name*/) mutable {
    if (told.status() == HealthOf(node, known)) return;
    told.set_status(HealthOf(node, known));
    tell(told);
  };
  look("");
  return node.serving_changes().Add(std::move(look));
}

std::unique_ptr<Service> NewHealthService(Loop& loop, Node& node, std::vector<std::string> names) {
  return std::make_unique<HealthService>(loop, node, std::move(names));
}

}  // namespace pqkx::server
