// Whatever comes over the network, a session stays within its memory, gives no message above the
// limit, and frees all that it took. The input drives a client and a server that are joined, and
// may put bytes or whole frames of its own between them, so it reaches deep states of both.
#include <fuzzer/FuzzedDataProvider.h>

#include <algorithm>
#include <cstdlib>
#include <set>
#include <string>

#include "common/http2/grpc_session.h"

using namespace pqkx;
using http2::CallId;
using http2::GrpcSession;

namespace {

constexpr GrpcSession::Limits kLimits{.message_bytes = 20'000, .memory_bytes = 100'000, .calls = 8};

void Check(bool holds) {
  if (!holds) std::abort();
}

struct End {
  void Receive(ByteView bytes, async::Time now) {
    session.Receive(bytes, now);
    Check(session.failure() ||
          session.memory_bytes() <= kLimits.memory_bytes + GrpcSession::kSpareBytes);
    while (session.has_changes()) {
      const CallId id = session.TakeChanged();
      Check(session.Find(id) != nullptr);
      calls.insert(id);
    }
  }

  GrpcSession session;
  std::set<CallId> calls{0};
};

// A frame whose header is sound, so that nghttp2 looks at the rest.
Bytes AnyFrame(FuzzedDataProvider& input) {
  const Bytes payload = input.ConsumeBytes<uint8_t>(input.ConsumeIntegral<uint8_t>());
  Bytes frame(9);
  frame[2] = payload.size();
  frame[3] = input.ConsumeIntegralInRange(0, 17);
  frame[4] = input.ConsumeIntegral<uint8_t>();
  frame[8] = input.ConsumeIntegralInRange(0, 24);
  for (const uint8_t byte : payload) frame.push_back(byte);
  return frame;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  async::Time now;
  End client{{GrpcSession::Role::kClient, kLimits, now}};
  End server{{GrpcSession::Role::kServer, kLimits, now}};
  while (input.remaining_bytes() > 0) {
    const bool is_server = input.ConsumeBool();
    End& end = is_server ? server : client;
    GrpcSession& session = end.session;
    GrpcSession& other = (is_server ? client : server).session;
    const CallId id =
        *std::next(end.calls.begin(), input.ConsumeIntegral<uint8_t>() % std::ssize(end.calls));
    switch (input.ConsumeIntegralInRange(0, 9)) {
      case 0:
      case 1: {
        const size_t most = input.ConsumeBool() ? 4096 : input.ConsumeIntegral<uint8_t>();
        const ByteView bytes = other.output().first(std::min(most, other.output().size()));
        end.Receive(bytes, now);
        other.Wrote(bytes.size());
        break;
      }
      case 2:
        end.Receive(AnyFrame(input), now);
        break;
      case 3:
        end.Receive(AsBytes(input.ConsumeRandomLengthString(4096)), now);
        break;
      case 4:
        session.Send(id, std::string(input.ConsumeIntegralInRange(0, 21'000), 'm'));
        break;
      case 5:
        if (const auto message = session.TakeMessage(id)) {
          Check(message->size() <= kLimits.message_bytes);
        }
        break;
      case 6:
        if (is_server) {
          const std::string text = input.ConsumeRandomLengthString(3000);
          session.Finish(id, text.empty() ? Status() : Error(Reason::kNotFound, text));
          Check(session.Find(id) == nullptr);
        } else if (const auto opened = session.Open("host", "/a/b", input.ConsumeBool())) {
          end.calls.insert(*opened);
        }
        break;
      case 7:
        session.Cancel(id);
        Check(session.Find(id) == nullptr);
        break;
      case 8:
        is_server ? session.SendQueued(id) : session.Ping();
        break;
      default:
        now += std::chrono::seconds(1);
        if (input.ConsumeIntegral<uint8_t>() == 1) session.GoAway();
    }
  }
  return 0;
}
