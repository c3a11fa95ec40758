#include "pqkx/client/local_client.h"

#include <dlfcn.h>
#include <grpcpp/grpcpp.h>
#include <unistd.h>

#include <atomic>
#include <future>
#include <latch>
#include <thread>

#include "core/handshake/fixtures.h"
#include "pqkx/v1/keys.grpc.pb.h"

namespace {
std::atomic<int> seconds_suspended = 0;
}  // namespace

// Takes the place of the C library's, so that a test can move the one clock that a suspend moves.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  using Function = int(clockid_t, timespec*);
  static auto* const real = reinterpret_cast<Function*>(
      dlsym(RTLD_NEXT, sizeof(time_t) > sizeof(long) ? "__clock_gettime64" : "clock_gettime"));
  const int status = real(clock, time);
  if (clock == CLOCK_BOOTTIME) time->tv_sec += seconds_suspended;
  return status;
}

namespace pqkx::test {
namespace {

using namespace std::chrono_literals;

// Echoes each request into a key.
class EchoingKeyService final : public v1::KeyService::Service {
 public:
  explicit EchoingKeyService(const std::string& socket)
      : server_(grpc::ServerBuilder()
                    .AddListeningPort("unix:" + socket, grpc::InsecureServerCredentials())
                    .RegisterService(this)
                    .BuildAndStart()) {}
  ~EchoingKeyService() override { server_->Shutdown(gpr_inf_past(GPR_CLOCK_MONOTONIC)); }

  void AwaitWrites() { written_.wait(); }

 private:
  grpc::Status CreateKey(grpc::ServerContext*, const v1::CreateKeyRequest* request,
                         v1::CreateKeyResponse* response) override {
    if (request->peer() == "far") return {grpc::UNAVAILABLE, "far cannot be reached"};
    response->set_instant(!request->fresh());
    response->mutable_key()->set_id(request->peer() + "/" + request->label());
    response->mutable_key()->set_secret(std::string(request->length(), 'k'));
    *response->mutable_key()->mutable_expires_in() = request->lifetime();
    response->mutable_key()->mutable_expires_at_boottime()->set_seconds(UINT32_MAX);
    return grpc::Status::OK;
  }

  // No key, then keys 1 to length - 1, and then silence. Only the label "a" has lasting keys.
  grpc::Status WatchKey(grpc::ServerContext* context, const v1::WatchKeyRequest* request,
                        grpc::ServerWriter<v1::WatchKeyResponse>* writer) override {
    v1::WatchKeyResponse response;
    for (uint32_t i = 1; i <= request->length(); ++i) {
      writer->Write(response);
      response.mutable_key()->set_id(std::to_string(i));
      response.mutable_key()->mutable_expires_in()->set_seconds(request->label() == "a" ? 3600 : 1);
      if (request->peer() == "old") continue;
      response.mutable_key()->mutable_expires_at_boottime()->set_seconds(UINT32_MAX);
    }
    written_.count_down();
    while (!context->IsCancelled()) std::this_thread::sleep_for(1ms);
    return grpc::Status::OK;
  }

  std::latch written_{1};
  std::unique_ptr<grpc::Server> server_;
};

class Local : public testing::Test {
 protected:
  const std::string socket_ = testing::TempDir() + "pqkx-" + std::to_string(getpid()) + ".sock";
  std::optional<EchoingKeyService> daemon_;
  const client::LocalClient client_{socket_};
};

TEST_F(Local, CallsWorkAsSoonAsADaemonListensAndAcrossItsRestarts) {
  EXPECT_THAT(client_.CreateKey("bob", "a"), FailsWith(Reason::kUnavailable, "start pqkxd"));
  EXPECT_THAT(client_.WatchKey("bob", "a").Next(), FailsWith(Reason::kUnavailable, socket_));
  for (int start = 0; start < 3; ++start) {
    daemon_.emplace(socket_);
    const client::Key key = client_.CreateKey("bob", "a", {16, 7s}).value().key;
    EXPECT_EQ(key.id, "bob/a");
    EXPECT_EQ(AsText(key.secret.Expose()), std::string(16, 'k'));
    EXPECT_EQ(key.expires_in, 7s);
  }
}

TEST_F(Local, ACallerCanAskForAFreshKeyAndIsToldOfAnInstantOne) {
  daemon_.emplace(socket_);
  EXPECT_TRUE(client_.CreateKey("bob", "a")->instant);
  EXPECT_FALSE(client_.CreateKey("bob", "a", {.fresh = true})->instant);
}

TEST_F(Local, AnUnreachablePeerIsNotBlamedOnTheDaemon) {
  daemon_.emplace(socket_);
  EXPECT_EQ(client_.CreateKey("far", "a").error().message(), "far cannot be reached");
}

TEST_F(Local, BadInputIsRefusedBeforeAnyCall) {
  EXPECT_THAT(client_.CreateKey("bob", "\xff"), FailsWith(Reason::kInvalidArgument, "label"));
  EXPECT_THAT(client_.CreateKey("\xff", "a"), FailsWith(Reason::kNotFound, "\\xff"));
  EXPECT_THAT(client_.ClaimKey("bob", "a", "12"), FailsWith(Reason::kInvalidArgument, "key id"));
  EXPECT_THAT(client::LocalClient(std::string(200, 'x')).GetStatus(),
              FailsWith(Reason::kInvalidArgument, "107 bytes"));
}

TEST_F(Local, ASlowWatcherSkipsToTheNewestKey) {
  daemon_.emplace(socket_);
  client::KeyWatch watch = client_.WatchKey("bob", "a", 100);
  int reads = 1;
  for (auto key = watch.Next().value(); !key || key->id != "99"; ++reads) {
    daemon_->AwaitWrites();
    key = watch.Next().value();
  }
  EXPECT_LT(reads, 10);
}

TEST_F(Local, AKeyExpiresThoughTheDaemonIsSilent) {
  daemon_.emplace(socket_);
  client::KeyWatch watch = client_.WatchKey("bob", "brief", 2);
  while (!watch.Next().value()) continue;
  EXPECT_FALSE(watch.Next().value());
}

TEST_F(Local, AKeyExpiresWhileTheMachineIsSuspended) {
  daemon_.emplace(socket_);
  client::KeyWatch watch = client_.WatchKey("bob", "a", 2);
  while (!watch.Next().value()) continue;
  auto next = std::async(std::launch::async, [&watch] { return watch.Next(); });
  EXPECT_EQ(next.wait_for(200ms), std::future_status::timeout);
  seconds_suspended += 3600;
  EXPECT_EQ(next.wait_for(30s), std::future_status::ready);
  watch.Cancel();
  next.wait();
  seconds_suspended = 0;
  EXPECT_FALSE(next.get().value());
}

TEST_F(Local, AWatchNamesADaemonThatGivesNoBootTime) {
  daemon_.emplace(socket_);
  client::KeyWatch watch = client_.WatchKey("old", "a", 2);
  EXPECT_FALSE(watch.Next().value());
  EXPECT_THAT(watch.Next(), FailsWith(Reason::kFailedPrecondition, "older than this client"));
}

TEST_F(Local, AWatchEndsWhenItIsCancelledOrTheDaemonStops) {
  for (const bool cancel : {true, false}) {
    daemon_.emplace(socket_);
    client::KeyWatch watch = client_.WatchKey("bob", "a", 1);
    EXPECT_FALSE(watch.Next().value());
    const std::jthread ender([&] { cancel ? watch.Cancel() : daemon_.reset(); });
    EXPECT_THAT(watch.Next(), FailsWith(cancel ? Reason::kCancelled : Reason::kUnavailable, ""));
  }
}

}  // namespace
}  // namespace pqkx::test
