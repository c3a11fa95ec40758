#include "common/exchange/initiator.h"

#include "common/exchange/call.h"

namespace pqkx::exchange {
namespace {

// One request, which has no effect and so is safe to repeat.
template <typename Reply>
class Query : public Call {
 public:
  using Method = async::Handle (Channel::*)(async::Callback<Result<Reply>>);

  Query(std::shared_ptr<PeerConnection> connection, Limit limit, Method method,
        std::string_view phase, async::Callback<Result<Reply>> done)
      : Call(std::move(connection), limit),
        method_(method),
        waiting_phase_(phase),
        done_(std::move(done)) {}

 private:
  Task<Status> Converse() override {
    phase_ = waiting_phase_;
    request_ = (*channel().*method_)(Into(reply_));
    co_return co_await AwaitReply(reply_, /*bulky=*/!std::is_same_v<Reply, bool>);
  }

  void HangUp() override { request_.reset(); }

  void Report(const Status& outcome) override {
    outcome ? done_(*std::move(reply_)) : done_(outcome.error());
  }

  Method method_;
  std::string_view waiting_phase_;
  async::Callback<Result<Reply>> done_;
  async::Handle request_;
  std::optional<Result<Reply>> reply_;
};

async::Handle AskHealth(std::shared_ptr<PeerConnection> connection, Limit limit,
                        async::Callback<Result<bool>> done) {
  return Call::Start(
      std::make_shared<Query<bool>>(std::move(connection), limit, &Channel::CheckHealth,
                                    "waiting for the reply to Check", std::move(done)));
}

}  // namespace

Initiator::Initiator(async::Executor& executor, Dialer& dialer,
                     std::vector<client::Address> endpoints, Options options)
    : connection_(std::make_shared<PeerConnection>(executor, dialer, std::move(endpoints),
                                                   std::move(options))) {}

Initiator::~Initiator() { connection_->Close(); }

// A server without the health service shows by its refusal that it is there.
async::Handle Initiator::Connect(Limit limit, async::Callback<Status> done) {
  return AskHealth(connection_, limit, [done = std::move(done)](const Result<bool>& serving) {
    const bool there = serving || serving.error().reason() == Reason::kUnimplemented;
    done(there ? Status() : serving.error());
  });
}

async::Handle Initiator::GetInfo(Limit limit, async::Callback<Result<client::ServerInfo>> done) {
  return Call::Start(std::make_shared<Query<client::ServerInfo>>(
      connection_, limit, &Channel::GetInfo, "waiting for the reply to GetInfo", std::move(done)));
}

async::Handle Initiator::CheckHealth(Limit limit, async::Callback<Status> done) {
  auto judge = [where = connection_->EndpointsText(),
                done = std::move(done)](const Result<bool>& serving) {
    if (!serving) return done(serving.error());
    if (*serving) return done({});
    done(Error(Reason::kUnavailable, where, " says that it is not serving"));
  };
  return AskHealth(connection_, limit, std::move(judge));
}

async::Handle Initiator::Handshake(client::HandshakeOptions options, Limit limit,
                                   async::Callback<client::HandshakeReport> done) {
  return Call::Start(NewHandshakeCall(connection_, std::move(options), limit, std::move(done)));
}

void Initiator::DropChannel() { connection_->DropChannel(connection_->dialed().channel.get()); }

}  // namespace pqkx::exchange
