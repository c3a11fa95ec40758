#include "common/http2/grpc_session.h"

#include <nghttp2/nghttp2.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <new>
#include <utility>

#include "common/http2/grpc_headers.h"
#include "common/rpc/status.h"

namespace pqkx::http2 {
namespace {

constexpr size_t kPrefixBytes = 5;
constexpr size_t kBytesOfAField = 32;  // HTTP/2 counts this for each, beside its name and value.
constexpr int64_t kOverheadOfAMessage = 256;
constexpr size_t kFramedBytesForEachOverheadByte = 32;  // So DATA frames may be as short as 288.

// More waits in its call, so that no large message is held twice.
constexpr size_t kMostOutputBytes = 16 << 10;

// It holds all the headers that we repeat, and its index is 900 bytes smaller than the usual one.
constexpr size_t kHeaderTableBytes = 512;

// The response header by which Bob says that an Offer has to wait its turn.
constexpr std::string_view kQueuedHeader = "pqkx-queued";
constexpr std::string_view kGrpcContent = "application/grpc";

// nghttp2 copies both.
nghttp2_nv Field(std::string_view name, std::string_view value) {
  return {const_cast<uint8_t*>(AsBytes(name).data()), const_cast<uint8_t*>(AsBytes(value).data()),
          name.size(), value.size(), NGHTTP2_NV_FLAG_NONE};
}

// nghttp2 reopens a window when half of it is used, so no message ever waits for that.
int32_t StreamWindow(size_t message_bytes) {
  return static_cast<int32_t>(
      std::max<size_t>(2 * (kPrefixBytes + message_bytes), NGHTTP2_INITIAL_WINDOW_SIZE));
}

}  // namespace

Error OutOfRoom() {
  return Error(Reason::kResourceExhausted,
               "the connection holds as much memory as it may; make fewer calls at once on it");
}

// Each takes the session as its last argument.
struct SessionCallbacks {
  static GrpcSession& Of(void* session) { return *static_cast<GrpcSession*>(session); }

  static void* Malloc(size_t size, void* session) { return Of(session).memory_.Allocate(size); }
  static void Free(void* block, void* session) { Of(session).memory_.Free(block); }
  static void* Realloc(void* block, size_t size, void* session) {
    return Of(session).memory_.Resize(block, size);
  }
  static void* Calloc(size_t count, size_t size, void* session) {
    void* const block = Malloc(count * size, session);  // nghttp2 asks only for small tables.
    return block == nullptr ? nullptr : std::memset(block, 0, count * size);
  }

  // nghttp2 has read only the frame's own header.
  static int OnBeginFrame(nghttp2_session*, const nghttp2_frame_hd* frame, void* session) {
    GrpcSession& self = Of(session);
    if (self.memory_.used() > self.limits_.memory_bytes + GrpcSession::kSpareBytes) {
      return self.Refuse(OutOfRoom());
    }
    if (frame->type == NGHTTP2_HEADERS) self.packed_header_bytes_ = self.header_bytes_ = 0;
    if (frame->type != NGHTTP2_HEADERS && frame->type != NGHTTP2_CONTINUATION) return 0;
    return CountHeaders(self, self.packed_header_bytes_ += frame->length);
  }

  static int CountHeaders(GrpcSession& self, size_t bytes) {
    if (bytes <= GrpcSession::kLargestHeaders) return 0;
    return self.Refuse(Error(Reason::kResourceExhausted, "it sent headers of more than ",
                             GrpcSession::kLargestHeaders, " bytes"));
  }

  static int OnBeginHeaders(nghttp2_session*, const nghttp2_frame* frame, void* session) {
    GrpcSession& self = Of(session);
    if (frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST) {
      self.calls_.try_emplace(frame->hd.stream_id, &self.memory_);
    }
    return 0;
  }

  static int OnHeader(nghttp2_session*, const nghttp2_frame* frame, const uint8_t* name,
                      size_t name_size, const uint8_t* value, size_t value_size, uint8_t /*flags*/,
                      void* session) {
    GrpcSession& self = Of(session);
    const int refused =
        CountHeaders(self, self.header_bytes_ += name_size + value_size + kBytesOfAField);
    if (auto* call = self.Active(frame->hd.stream_id); call && refused == 0) {
      self.OnHeader(*call, AsText({name, name_size}), AsText({value, value_size}));
    }
    return refused;
  }

  static int OnData(nghttp2_session*, uint8_t /*flags*/, CallId id, const uint8_t* bytes,
                    size_t size, void* session) {
    GrpcSession& self = Of(session);
    auto* call = self.Active(id);
    if (call == nullptr || call->outcome) return 0;
    const Status taken = self.OnData(*call, AsText({bytes, size}));
    if (!taken) self.End(id, *call, taken);
    if (self.has_message(id)) self.changed_.insert(id);
    return 0;
  }

  static int OnFrame(nghttp2_session*, const nghttp2_frame* frame, void* session) {
    GrpcSession& self = Of(session);
    const nghttp2_frame_hd& head = frame->hd;
    self.has_greeted_ |= head.type == NGHTTP2_SETTINGS;
    auto* call = self.Active(head.stream_id);
    if (call == nullptr || (head.type != NGHTTP2_HEADERS && head.type != NGHTTP2_DATA)) return 0;
    const bool is_last = (head.flags & NGHTTP2_FLAG_END_STREAM) != 0;
    if (is_last) {
      call->has_sent_all = true;
      self.changed_.insert(head.stream_id);
    }
    if (head.type == NGHTTP2_HEADERS) self.OnHeaders(head.stream_id, *call, is_last);
    return 0;
  }

  static int OnSent(nghttp2_session* h2, const nghttp2_frame* frame, void* session) {
    const nghttp2_frame_hd& head = frame->hd;
    if (head.type == NGHTTP2_GOAWAY && frame->goaway.error_code != NGHTTP2_NO_ERROR) {
      Of(session).Check(NGHTTP2_ERR_PROTO);
    }
    // A server's last headers end the call, though the client may have had more to say.
    if (head.type == NGHTTP2_HEADERS && (head.flags & NGHTTP2_FLAG_END_STREAM) != 0 &&
        nghttp2_session_get_stream_remote_close(h2, head.stream_id) == 0) {
      return nghttp2_submit_rst_stream(h2, 0, head.stream_id, NGHTTP2_NO_ERROR);
    }
    return 0;
  }

  static int OnClose(nghttp2_session*, CallId id, uint32_t code, void* session) {
    GrpcSession& self = Of(session);
    if (auto* call = self.Active(id)) {
      call->is_closed = true;
      self.End(
          id, *call,
          Error(Reason::kUnavailable, "the stream was reset with ", nghttp2_http2_strerror(code)));
    } else {
      self.calls_.erase(id);
    }
    return 0;
  }

  static ssize_t ReadOutgoing(nghttp2_session*, CallId id, uint8_t* frame, size_t room,
                              uint32_t* flags, nghttp2_data_source*, void* session) {
    GrpcSession& self = Of(session);
    const auto found = self.calls_.find(id);
    if (found == self.calls_.end() || found->second.outgoing.empty()) return NGHTTP2_ERR_DEFERRED;
    GrpcSession::Call& call = found->second;
    const size_t size = call.outgoing.copy(reinterpret_cast<char*>(frame), room);
    if (!call.outgoing.erase(0, size).empty()) return static_cast<ssize_t>(size);

    call.outgoing.shrink_to_fit();
    if (call.is_unary) *flags |= NGHTTP2_DATA_FLAG_EOF;
    if (call.is_finished) {
      *flags |= NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
      self.SubmitTrailers(id, {}, /*has_responded=*/true);
    } else if (self.has_message(id) || call.has_sent_all) {
      self.changed_.insert(id);
    }
    return static_cast<ssize_t>(size);
  }

  static constexpr nghttp2_data_provider kOutgoing{.read_callback = ReadOutgoing};

  static nghttp2_session* NewSession(GrpcSession& self) {
    nghttp2_session_callbacks* callbacks = nullptr;
    nghttp2_option* options = nullptr;
    nghttp2_session* made = nullptr;
    if (nghttp2_session_callbacks_new(&callbacks) == 0 && nghttp2_option_new(&options) == 0) {
      nghttp2_session_callbacks_set_on_begin_frame_callback(callbacks, OnBeginFrame);
      nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, OnBeginHeaders);
      nghttp2_session_callbacks_set_on_header_callback(callbacks, OnHeader);
      nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, OnData);
      nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, OnFrame);
      nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, OnSent);
      nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, OnClose);
      nghttp2_option_set_no_closed_streams(options, 1);
      nghttp2_option_set_max_deflate_dynamic_table_size(options, kHeaderTableBytes);
      nghttp2_mem memory{&self, Malloc, Free, Calloc, Realloc};
      const auto make = self.role_ == GrpcSession::Role::kServer ? nghttp2_session_server_new3
                                                                 : nghttp2_session_client_new3;
      if (make(&made, callbacks, &self, options, &memory) != 0) made = nullptr;
    }
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(callbacks);
    if (made == nullptr) throw std::bad_alloc();
    return made;
  }
};

GrpcSession::GrpcSession(Role role, Limits limits, async::Time now)
    : role_(role),
      limits_(limits),
      session_(SessionCallbacks::NewSession(*this)),
      allowed_until_(now) {
  // Without priorities nghttp2 keeps no tree of streams, and sends one whole message at a time.
  const std::array<nghttp2_settings_entry, 3> settings{{
      {NGHTTP2_SETTINGS_NO_RFC7540_PRIORITIES, 1},
      {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE,
       static_cast<uint32_t>(StreamWindow(limits.message_bytes))},
      role == Role::kServer
          ? nghttp2_settings_entry{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, limits.calls}
          : nghttp2_settings_entry{NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
  }};
  Check(nghttp2_submit_settings(session_, 0, settings.data(), settings.size()));
  // The limit on memory bounds what is buffered, so the connection's window need not.
  Check(nghttp2_session_set_local_window_size(session_, 0, 0, NGHTTP2_MAX_WINDOW_SIZE / 2));
  Serialize();
}

GrpcSession::~GrpcSession() { nghttp2_session_del(session_); }

// Overhead is counted in bytes, since nghttp2 does not report the frames that it ignores.
void GrpcSession::Receive(ByteView bytes, async::Time now) {
  if (failure_) return;
  const auto passed = std::chrono::floor<std::chrono::seconds>(now - allowed_until_);
  allowed_until_ += passed;
  Allow(passed.count() * kOverheadBytesASecond);
  allowance_ -= static_cast<int64_t>(bytes.size());
  Check(nghttp2_session_mem_recv(session_, bytes.data(), bytes.size()));
  if (allowance_ < 0) {
    Refuse(Error(Reason::kResourceExhausted, "it sent too many frames that carry no work"));
  }
  Serialize();
  // A header that has only begun has its whole length reserved.
  if (memory_.used() > limits_.memory_bytes + kSpareBytes) Refuse(OutOfRoom());
}

void GrpcSession::Allow(int64_t bytes) {
  allowance_ = std::max(allowance_, std::min(allowance_ + bytes, kOverheadAllowance));
}

void GrpcSession::OnHeader(Call& call, std::string_view name, std::string_view value) {
  if (name == "content-type") call.is_grpc |= value.starts_with(kGrpcContent);
  if (role_ == Role::kServer) {
    if (name == ":path") call.method = value;
    if (name == "grpc-timeout") call.timeout = ParseTimeout(value);
    return;
  }
  if (name == ":status") call.http_status = ParseDecimal(value).value_or(0);
  if (name == "grpc-status") call.status_code = ParseDecimal(value);
  if (name == "grpc-message") call.status_text = value;
  if (name == kQueuedHeader) call.queued = true;
}

void GrpcSession::OnHeaders(CallId id, Call& call, bool is_last) {
  call.header_bytes = header_bytes_;
  changed_.insert(id);
  if (role_ == Role::kServer) {
    if (memory_.used() > limits_.memory_bytes) End(id, call, OutOfRoom());
    if (call.is_grpc) return;
    // Any other client of HTTP would take a gRPC error, whose status is 200, for success.
    const nghttp2_nv unsupported = Field(":status", "415");
    Check(nghttp2_submit_response(session_, id, &unsupported, 1, nullptr));
    calls_.erase(id);
    changed_.erase(id);
  } else if (is_last && call.status_code) {
    const int known =
        *call.status_code <= grpc::UNAUTHENTICATED ? *call.status_code : grpc::UNKNOWN;
    const grpc::Status status(static_cast<grpc::StatusCode>(known),
                              PercentDecoded(call.status_text));
    End(id, call, status.ok() ? Status() : rpc::RemoteError(status));
    Allow(static_cast<int64_t>(header_bytes_));
  } else if (is_last || call.http_status != 200 || !call.is_grpc) {
    End(id, call,
        Error(call.http_status == 404 ? Reason::kUnimplemented : Reason::kUnavailable,
              "its reply is not gRPC's, and has the HTTP status ", call.http_status));
  }
}

Status GrpcSession::OnData(Call& call, std::string_view bytes) {
  while (!bytes.empty()) {
    const bool in_prefix = call.missing == 0;
    const std::string_view piece =
        bytes.substr(0, in_prefix ? kPrefixBytes - call.prefix.size() : call.missing);
    bytes.remove_prefix(piece.size());
    if (in_prefix) {
      if (call.prefix.append(piece).size() < kPrefixBytes) break;
      PQKX_TRY(OnPrefix(call));
    } else {
      call.incoming.back() += piece;
      call.missing -= piece.size();
      allowance_ += static_cast<int64_t>(piece.size());
      Allow(static_cast<int64_t>(piece.size() / kFramedBytesForEachOverheadByte));
    }
    if (call.missing == 0) {
      Allow(kOverheadOfAMessage + static_cast<int64_t>(std::exchange(call.header_bytes, 0)));
    }
  }
  return {};
}

Status GrpcSession::OnPrefix(Call& call) {
  const std::string prefix = std::exchange(call.prefix, {});
  uint32_t length = 0;
  for (const uint8_t byte : AsBytes(prefix).subspan(1)) length = length << 8 | byte;
  if (prefix[0] != 0) {
    return Error(Reason::kUnimplemented, "the message is compressed; turn compression off");
  }
  // Every release knows this refusal by gRPC's words for it.
  if (length > limits_.message_bytes) {
    return Error(Reason::kResourceExhausted, "the message is larger than max (", length, " vs. ",
                 limits_.message_bytes, ")");
  }
  if (memory_.used() + length > limits_.memory_bytes) return OutOfRoom();
  call.incoming.emplace_back().reserve(length);
  call.missing = length;
  return {};
}

// What is already on its way to a call that we end must not count against the sender.
void GrpcSession::AllowAWindow() {
  allowance_ = std::max<int64_t>(allowance_, StreamWindow(limits_.message_bytes));
}

void GrpcSession::End(CallId id, Call& call, Status outcome) {
  if (call.outcome) return;
  if (std::exchange(call.missing, 0) != 0) call.incoming.pop_back();
  call.outcome = std::move(outcome);
  changed_.insert(id);
}

CallId GrpcSession::TakeChanged() { return changed_.extract(changed_.begin()).value(); }

const CallState* GrpcSession::Find(CallId id) const {
  const auto found = calls_.find(id);
  return found == calls_.end() || found->second.is_finished ? nullptr : &found->second;
}

GrpcSession::Call* GrpcSession::Active(CallId id) {
  return Find(id) == nullptr ? nullptr : &calls_.at(id);
}

bool GrpcSession::has_message(CallId id) const {
  return Find(id) != nullptr && calls_.at(id).incoming.size() > (calls_.at(id).missing ? 1U : 0U);
}

std::optional<Message> GrpcSession::TakeMessage(CallId id) {
  if (!has_message(id)) return std::nullopt;
  Call& call = calls_.at(id);
  if (role_ == Role::kServer && !call.outgoing.empty()) return std::nullopt;
  Message taken = std::move(call.incoming.front());
  call.incoming.pop_front();
  if (role_ == Role::kClient && (has_message(id) || call.outcome)) changed_.insert(id);
  return taken;
}

void GrpcSession::Send(CallId id, std::string_view message) {
  Call* const call = Active(id);
  if (call == nullptr || call->outcome || failure_) return;
  call->outgoing.reserve(call->outgoing.size() + kPrefixBytes + message.size());
  call->outgoing += '\0';
  for (const int shift : {24, 16, 8, 0})
    call->outgoing += static_cast<char>(message.size() >> shift);
  call->outgoing += message;
  if (role_ == Role::kServer) Respond(id, *call, /*queued=*/false);
  nghttp2_session_resume_data(session_, id);  // It fails if nghttp2 has not yet asked for any.
  Serialize();
}

void GrpcSession::Cancel(CallId id) {
  if (Active(id) == nullptr) return;
  const bool is_closed = calls_.extract(id).mapped().is_closed;
  changed_.erase(id);
  if (failure_ || is_closed) return;
  AllowAWindow();
  Check(nghttp2_submit_rst_stream(session_, 0, id, NGHTTP2_CANCEL));
  Serialize();
}

Result<CallId> GrpcSession::Open(std::string_view authority, std::string_view method,
                                 bool is_unary) {
  if (failure_) return Error(Reason::kUnavailable, failure_->message());
  const std::array headers{Field(":method", "POST"), Field(":scheme", "http"),
                           Field(":path", method),   Field(":authority", authority),
                           Field("te", "trailers"),  Field("content-type", kGrpcContent)};
  const CallId id = nghttp2_session_check_request_allowed(session_) == 0
                        ? -1
                        : nghttp2_submit_request(session_, nullptr, headers.data(), headers.size(),
                                                 &SessionCallbacks::kOutgoing, nullptr);
  if (id < 0) return Error(Reason::kUnavailable, "it has retired the connection");
  calls_.try_emplace(id, &memory_).first->second.is_unary = is_unary;
  return id;
}

void GrpcSession::Ping() {
  if (!failure_) Check(nghttp2_submit_ping(session_, 0, nullptr));
  Serialize();
}

void GrpcSession::Respond(CallId id, Call& call, bool queued) {
  if (std::exchange(call.has_responded, true)) return;
  const std::array headers{Field(":status", "200"), Field("content-type", kGrpcContent),
                           Field(kQueuedHeader, "1")};
  Check(nghttp2_submit_response(session_, id, headers.data(), headers.size() - (queued ? 0 : 1),
                                &SessionCallbacks::kOutgoing));
}

void GrpcSession::SendQueued(CallId id) {
  if (Call* call = Active(id); call && !call->outcome && !failure_) Respond(id, *call, true);
  Serialize();
}

void GrpcSession::Finish(CallId id, const Status& status) {
  Call* const call = Active(id);
  if (call == nullptr) return;
  if (failure_ || call->is_closed || (!status && !call->outgoing.empty())) return Cancel(id);
  if (!status && !call->has_sent_all) AllowAWindow();
  call->is_finished = true;
  call->incoming.clear();
  changed_.erase(id);
  if (call->outgoing.empty()) SubmitTrailers(id, status, call->has_responded);
  Serialize();
}

void GrpcSession::SubmitTrailers(CallId id, const Status& status, bool has_responded) {
  const grpc::Status wire = status ? grpc::Status() : rpc::ToGrpcStatus(status.error());
  const std::string code = std::to_string(wire.error_code());
  const std::string text = PercentEncoded(wire.error_message());
  std::vector<nghttp2_nv> fields;
  if (!has_responded) fields = {Field(":status", "200"), Field("content-type", kGrpcContent)};
  fields.push_back(Field("grpc-status", code));
  if (!text.empty()) fields.push_back(Field("grpc-message", text));
  if (wire.error_code() == grpc::UNIMPLEMENTED) {
    fields.push_back(Field("grpc-accept-encoding", "identity"));
  }
  Check(has_responded
            ? nghttp2_submit_trailer(session_, id, fields.data(), fields.size())
            : nghttp2_submit_response(session_, id, fields.data(), fields.size(), nullptr));
}

void GrpcSession::GoAway() {
  if (failure_) return;
  Check(nghttp2_submit_goaway(session_, 0, nghttp2_session_get_last_proc_stream_id(session_),
                              NGHTTP2_NO_ERROR, nullptr, 0));
  Serialize();
}

// No GOAWAY is sent, since nghttp2 may only be destroyed after a callback has failed.
int GrpcSession::Refuse(Error error) {
  if (!failure_) failure_ = std::move(error);
  return NGHTTP2_ERR_CALLBACK_FAILURE;
}

void GrpcSession::Check(int64_t result) {
  if (result >= 0) return;
  Refuse(
      Error(result == NGHTTP2_ERR_FLOODED ? Reason::kResourceExhausted : Reason::kInvalidArgument,
            "it does not keep to HTTP/2: ", nghttp2_strerror(static_cast<int>(result))));
}

void GrpcSession::Serialize() {
  while (!failure_ && output_.size() < kMostOutputBytes) {
    const uint8_t* bytes = nullptr;
    const ssize_t size = nghttp2_session_mem_send(session_, &bytes);
    Check(size);
    if (size <= 0) break;
    output_ += AsText({bytes, static_cast<size_t>(size)});
  }
  if (!failure_ && nghttp2_session_want_read(session_) == 0) {
    failure_ = Error(Reason::kUnavailable, "it has retired the connection");
  }
}

void GrpcSession::Wrote(size_t bytes) {
  if (output_.erase(0, bytes).empty()) output_.shrink_to_fit();
  Serialize();
}

// With no output nghttp2 has handed over its last frame, so its buffer holds nothing.
void GrpcSession::Trim() {
  if (output_.empty() && !failure_) memory_.TrimFrameBuffer();
}

}  // namespace pqkx::http2
