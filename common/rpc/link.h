// What the calls of one Initiator share: the connection, its idle streams, and Bob's key.
#pragma once

#include <deque>
#include <set>

#include "common/rpc/handshake_stream.h"
#include "common/rpc/initiator.h"

namespace pqkx::rpc {

// A call in progress. The Link owns it from Begin to End.
class Call {
 public:
  virtual ~Call() = default;
  virtual void Begin() = 0;

  // Ends the call with kCancelled. Its callback runs later.
  virtual void Cancel() = 0;
};

class Link final : public HandshakeStream::Listener, public std::enable_shared_from_this<Link> {
 public:
  Link(EventLoop& loop, client::Address address, Initiator::Options options)
      : loop_(loop), address_(std::move(address)), options_(std::move(options)) {}

  EventLoop& loop() const { return loop_; }
  std::string address() const { return address_.ToString(); }
  const Initiator::Options& options() const { return options_; }

  // Bob's key, once it has been fetched and checked against a fingerprint.
  std::optional<PublicIdentity>& known_bob() { return known_bob_; }

  // A call that needs a stream begins when fewer than max_streams others have.
  void Add(const std::shared_ptr<Call>& call, bool needs_stream);
  void Remove(const std::shared_ptr<Call>& call);

  bool has_channel() const { return channel_ != nullptr; }
  const std::shared_ptr<grpc::Channel>& channel();

  // Makes later calls use a new connection instead of `failed`. Calls that are on it go on.
  void Distrust(const std::shared_ptr<grpc::Channel>& failed);

  // Null if there is none.
  std::shared_ptr<HandshakeStream> TakeIdleStream();
  void KeepIdleStream(std::shared_ptr<HandshakeStream> stream);

  void Close();

  // The failure of a call to this address, in a user's terms.
  Error Explain(const grpc::Status& status, std::string_view phase) const;
  Error TimedOut(client::Duration timeout, std::string_view phase) const;
  Error Cancelled() const;

 private:
  // For idle streams.
  void OnOpen(HandshakeStream&) override {}
  void OnResponse(HandshakeStream& stream, const v1::HandshakeResponse&) override;
  void OnEnd(HandshakeStream& stream, const grpc::Status& status) override;

  void BeginWaitingCalls();

  EventLoop& loop_;
  client::Address address_;
  Initiator::Options options_;
  std::shared_ptr<grpc::Channel> channel_;
  bool has_served_ = false;  // A call has succeeded on this channel.
  std::vector<std::shared_ptr<HandshakeStream>> idle_;
  std::optional<PublicIdentity> known_bob_;

  std::set<std::shared_ptr<Call>> calls_;
  std::set<const Call*> streaming_;
  std::deque<std::weak_ptr<Call>> waiting_;
  bool beginning_ = false;
  bool closed_ = false;
};

inline constexpr std::string_view kConnecting = "connecting";

// Whether the connection or the stream was lost or retired, as opposed to a request being refused.
bool IsConnectionLoss(const grpc::Status& status);

// Each returns a call for Link::Add. Its timeout runs from now.
std::shared_ptr<Call> NewInfoCall(std::shared_ptr<Link> link, client::Duration timeout,
                                  Initiator::Callback<Result<client::ServerInfo>> done);
std::shared_ptr<Call> NewConnectCall(std::shared_ptr<Link> link, client::Duration timeout,
                                     Initiator::Callback<Status> done);
std::shared_ptr<Call> NewHandshakeCall(std::shared_ptr<Link> link, client::HandshakeOptions options,
                                       Initiator::Callback<client::HandshakeReport> done);

}  // namespace pqkx::rpc
