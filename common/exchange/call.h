// One call to a daemon: it waits its turn, connects, converses, and decides when to try again and
// when to give up. A subclass supplies the conversation.
#pragma once

#include "common/async/task.h"
#include "common/exchange/peer_connection.h"

namespace pqkx::exchange {

// Such as "0.05s" or "12s".
std::string SecondsText(async::Duration time);

class Call : public std::enable_shared_from_this<Call> {
 public:
  Call(std::shared_ptr<PeerConnection> connection, Limit limit, size_t expected_bytes = 0);
  virtual ~Call() = default;

  static async::Handle Start(std::shared_ptr<Call> call);

  // Something that it may be waiting for has happened.
  void Wake() { wakeup_.Notify(); }

  // Ends it with kCancelled.
  void Cancel();

 protected:
  template <typename T>
  using Task = async::Task<T>;

  // What to do before connecting.
  virtual Status Validate() const { return {}; }

  // The conversation, on channel(). It is run again on a new connection if that may help.
  virtual Task<Status> Converse() = 0;
  virtual bool may_repeat() const { return true; }

  // Drops what the conversation has open. It follows each Converse, and a cancellation.
  virtual void HangUp() = 0;

  // Runs the callback.
  virtual void Report(const Status& outcome) = 0;

  // A callback that stores its result in `slot`, and wakes the call.
  template <typename T>
  async::Callback<T> Into(std::optional<T>& slot) {
    slot.reset();
    return [this, &slot](T result) {
      slot.emplace(std::move(result));
      Wake();
    };
  }

  // Waits for the daemon to fill `slot`. Fails on silence, or if the slot holds an error.
  template <typename T>
  Task<Status> AwaitReply(const std::optional<Result<T>>& slot, bool bulky) {
    const async::Time asked = Now();
    const std::function<bool()> arrived = [&slot] { return slot.has_value(); };
    PQKX_CO_TRY(co_await AwaitDaemon(arrived));
    if (!*slot) co_return Explain(slot->error());
    SawReply(Now() - asked, bulky);
    co_return Status();
  }

  // Waits for this host's own work, which only the hard limit bounds.
  Task<Status> AwaitOwnWork(const std::function<bool()>& done);

  // The daemon has said that it is busy, so its silence is no sign of a fault.
  void ExpectSilence() { silence_expected_ = true; }

  async::Time Now() const { return connection_->executor().Now(); }
  PeerConnection& connection() const { return *connection_; }
  const std::shared_ptr<Channel>& channel() const { return dialed_.channel; }
  const std::string& endpoint() const { return dialed_.endpoint; }
  bool dialed_itself() const { return dialed_itself_; }

  // What the call is doing, for an error's text: "waiting for the Answer".
  std::string_view phase_ = "waiting behind other handshakes";

  // However slow the link has been, a later reply would be of no use.
  async::Duration longest_silence_ = async::Duration::max();

 private:
  // How a conversation's connection failed it.
  enum class Fault {
    kNone,     // It did not: the daemon refused, or the call has run out of time.
    kLost,     // It was closed.
    kSilent,   // Nothing moved for too long.
    kForeign,  // It leads to some other gRPC server.
  };

  Task<Status> Run();
  Task<Status> RunAndFinish();
  Task<Status> Connect();
  Task<Status> AwaitDaemon(const std::function<bool()>& arrived);
  bool PrepareAnotherTry();
  void Finish(const Status& outcome);

  void SawReply(async::Duration time, bool bulky);
  std::optional<async::Duration> AllowedSilence() const;
  async::Time PingCountsAsLost(const LinkReading& link) const;
  bool MayMoveOn() const;

  Error Explain(const Error& error);
  Error TimedOut(std::string_view how, async::Duration after) const;

  std::shared_ptr<PeerConnection> connection_;
  const Limit limit_;
  const size_t expected_bytes_;
  const async::Time deadline_;
  async::Time began_;  // The conversation.
  std::optional<PeerConnection::Place> place_;
  bool abandoned_ = false;

  Dialed dialed_;
  bool dialed_itself_ = false;
  bool may_be_stale_ = false;  // The channel is older than this call, and has not replied to it.
  bool heard_ = false;         // Something has come over the channel.
  bool silence_expected_ = false;
  Fault fault_ = Fault::kNone;
  std::vector<std::string> given_up_;  // Addresses.

  async::Wakeup wakeup_;
  std::optional<Task<Status>> task_;
};

std::shared_ptr<Call> NewHandshakeCall(std::shared_ptr<PeerConnection> connection,
                                       client::HandshakeOptions options, Limit limit,
                                       async::Callback<client::HandshakeReport> done);

}  // namespace pqkx::exchange
