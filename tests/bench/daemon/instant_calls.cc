// The application of instant.py.
//
//   instant_calls COUNT SOCKET PEER                 alternates empty calls with CreateKey, and
//                                                   prints the median of each, in microseconds
//   instant_calls COUNT SOCKET PEER SOCKET PEER     makes keys on one host, and claims them on the
//   other
#include <grpcpp/grpcpp.h>

#include <algorithm>
#include <iostream>

#include "pqkx/v1/keys.grpc.pb.h"
#include "server/rpc/health.grpc.pb.h"

namespace pqkx {
namespace {

class Application {
 public:
  Application(const std::string& socket, std::string peer)
      : channel_(grpc::CreateChannel("unix:" + socket, grpc::InsecureChannelCredentials())),
        peer_(std::move(peer)) {}

  void EmptyCall() {
    grpc::ClientContext context;
    grpc::health::v1::HealthCheckResponse response;
    Require(health_.Check(&context, {}, &response));
  }

  v1::Key Create() {
    v1::CreateKeyRequest request;
    request.set_peer(peer_);
    request.set_label("bench");
    grpc::ClientContext context;
    v1::CreateKeyResponse response;
    Require(keys_.CreateKey(&context, request, &response));
    if (!response.instant()) throw std::runtime_error("the key is not instant");
    return std::move(*response.mutable_key());
  }

  void Claim(const v1::Key& key) {
    v1::ClaimKeyRequest request;
    request.set_peer(peer_);
    request.set_label("bench");
    request.set_key_id(key.id());
    grpc::ClientContext context;
    v1::ClaimKeyResponse response;
    Require(keys_.ClaimKey(&context, request, &response));
    if (response.key().secret() != key.secret()) throw std::runtime_error("the keys differ");
  }

 private:
  static void Require(const grpc::Status& status) {
    if (!status.ok()) throw std::runtime_error(status.error_message());
  }

  std::shared_ptr<grpc::Channel> channel_;
  std::string peer_;
  v1::KeyService::Stub keys_{channel_};
  grpc::health::v1::Health::Stub health_{channel_};
};

double Microseconds(const auto& call) {
  const auto start = std::chrono::steady_clock::now();
  call();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
      .count();
}

double Median(std::vector<double> times) {
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace
}  // namespace pqkx

int main(int argc, char** argv) {
  if (argc != 4 && argc != 6) return 2;
  const int count = std::stoi(argv[1]);
  pqkx::Application maker(argv[2], argv[3]);
  if (argc == 6) {
    pqkx::Application claimer(argv[4], argv[5]);
    for (int i = 0; i < count; ++i) claimer.Claim(maker.Create());
    return 0;
  }
  std::vector<double> empty(count);
  std::vector<double> instant(count);
  for (int i = 0; i < count; ++i) {
    empty[i] = pqkx::Microseconds([&] { maker.EmptyCall(); });
    instant[i] = pqkx::Microseconds([&] { maker.Create(); });
  }
  std::cout << pqkx::Median(empty) << ' ' << pqkx::Median(instant) << '\n';
}
