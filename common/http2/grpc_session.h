// One end of a gRPC connection between hosts, as gRPC's doc/PROTOCOL-HTTP2.md defines it. nghttp2
// does all of HTTP/2. This adds the prefix of a message, the headers and trailers, and limits.
//
// It has no socket or clock, and calls nothing of its owner's, who gives it bytes and then asks
// which calls have changed. So no other code ever runs inside one of nghttp2's callbacks.
#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <memory_resource>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/async/clock.h"
#include "common/http2/session_memory.h"
#include "pqkx/bytes.h"
#include "pqkx/result.h"

struct nghttp2_session;  // NOLINT(readability-identifier-naming): nghttp2's name.

namespace pqkx::http2 {

using CallId = int32_t;

// Its memory is the session's, so it must not outlive that.
using Message = std::pmr::string;

// What the other end has said of a call, apart from its messages.
struct CallState {
  std::pmr::string method;                 // A request's path.
  std::optional<async::Duration> timeout;  // A request's.
  bool queued = false;                     // A response has the header `pqkx-queued`.
  bool has_sent_all = false;

  // The call is over: by the server's status, a reset, or a message that was refused here.
  std::optional<Status> outcome;
};

// The refusal of a call for which a connection has no memory left.
Error OutOfRoom();

class GrpcSession {
 public:
  enum class Role { kClient, kServer };

  struct Limits {
    size_t message_bytes = 0;
    size_t memory_bytes = 0;  // Past it calls are refused, and kSpareBytes later the connection.
    uint32_t calls = 0;       // A server's, at once.
  };

  static constexpr size_t kLargestHeaders = 8 << 10;  // gRPC's usual limit.
  static constexpr size_t kSpareBytes = 32 << 10;

  // Bytes that are neither a message nor the headers that lead to one: pings, settings, resets and
  // the like. The allowance is restored at this rate, and a little by each message.
  static constexpr int64_t kOverheadAllowance = 64 << 10;
  static constexpr int64_t kOverheadBytesASecond = 256;

  GrpcSession(Role role, Limits limits, async::Time now);
  GrpcSession(const GrpcSession&) = delete;
  GrpcSession& operator=(const GrpcSession&) = delete;
  ~GrpcSession();

  void Receive(ByteView bytes, async::Time now);

  // What is to be written, and how much of that has been.
  ByteView output() const { return AsBytes(output_); }
  void Wrote(size_t bytes);

  // Gives back the memory that only writing needs, since most of a hub's connections are quiet.
  static constexpr std::chrono::milliseconds kQuietBeforeTrim{100};
  void Trim();

  // Why the connection is of no more use. What output there is may still be written.
  const std::optional<Error>& failure() const { return failure_; }

  bool has_greeted() const { return has_greeted_; }  // The other end has sent its SETTINGS.
  size_t memory_bytes() const { return memory_.used(); }
  void set_memory_limit(size_t bytes) { limits_.memory_bytes = bytes; }

  // Each call that is new or has news, once for all of it.
  bool has_changes() const { return !changed_.empty(); }
  CallId TakeChanged();

  // A call is known from its headers until Finish or Cancel, one of which it must be given. The
  // state is null after that, and the other functions then do nothing.
  const CallState* Find(CallId id) const;

  // Empty if none is whole, or our last one is still held up by flow control.
  std::optional<Message> TakeMessage(CallId id);
  bool has_message(CallId id) const;

  // A server's call changes again once this has gone, if it has more to be taken.
  void Send(CallId id, std::string_view message);
  void Cancel(CallId id);

  // For a client. `is_unary` makes the first message the last.
  Result<CallId> Open(std::string_view authority, std::string_view method, bool is_unary);
  void Ping();

  // For a server. An error cannot overtake a message that the caller is not reading, so then the
  // call is reset instead.
  void SendQueued(CallId id);
  void Finish(CallId id, const Status& status);

  // Takes no new call, and fails once the others have ended.
  void GoAway();

 private:
  friend struct SessionCallbacks;

  struct Call : CallState {
    explicit Call(SessionMemory* memory)
        : CallState{Message(memory)}, incoming(memory), outgoing(memory), status_text(memory) {}

    std::pmr::list<Message> incoming;
    size_t missing = 0;  // Of the last of those.
    std::string prefix;
    size_t header_bytes = 0;  // Which its first message pays for.

    Message outgoing;
    bool is_unary = false;
    bool has_responded = false;
    bool is_closed = false;    // nghttp2 has let go of its stream.
    bool is_finished = false;  // Its trailers wait for `outgoing`.

    bool is_grpc = false;
    int http_status = 0;
    std::optional<int> status_code;
    Message status_text;
  };

  Call* Active(CallId id);
  void OnHeader(Call& call, std::string_view name, std::string_view value);
  void OnHeaders(CallId id, Call& call, bool is_last);
  Status OnData(Call& call, std::string_view bytes);
  Status OnPrefix(Call& call);
  void End(CallId id, Call& call, Status outcome);
  void Respond(CallId id, Call& call, bool queued);
  void SubmitTrailers(CallId id, const Status& status, bool has_responded);
  void Allow(int64_t bytes);
  void AllowAWindow();
  int Refuse(Error error);
  void Check(int64_t result);
  void Serialize();

  const Role role_;
  Limits limits_;
  SessionMemory memory_;
  nghttp2_session* session_ = nullptr;
  std::pmr::map<CallId, Call> calls_{&memory_};
  std::pmr::set<CallId> changed_{&memory_};
  Message output_{&memory_};
  std::optional<Error> failure_;
  bool has_greeted_ = false;

  size_t packed_header_bytes_ = 0;  // These two are of the block that is being read.
  size_t header_bytes_ = 0;
  int64_t allowance_ = kOverheadAllowance;
  async::Time allowed_until_;
};

}  // namespace pqkx::http2
