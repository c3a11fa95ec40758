#include "common/rpc/handshake_stream.h"

#include <grpcpp/generic/generic_stub.h>

#include "common/rpc/parse.h"

namespace pqkx::rpc {

void HandshakeStream::Open() {
  call_ = grpc::TemplatedGenericStub<v1::HandshakeRequest, grpc::ByteBuffer>(channel_).PrepareCall(
      &context_, "/pqkx.v1.ExchangeService/Handshake", loop_.queue());
  call_->StartCall(loop_.Then([this, self = shared_from_this()](bool ok) {
    if (!ok) return Finish();
    if (const auto listener = listener_.lock()) listener->OnOpen(*this);
    Read();
  }));
}

void HandshakeStream::Send(v1::HandshakeRequest request) {
  if (writing_) {
    next_request_ = std::move(request);
    return;
  }
  writing_ = true;
  call_->Write(request, loop_.Then([this, self = shared_from_this()](bool ok) {
    writing_ = false;
    // If the write failed, so will the pending read.
    if (ok && next_request_) Send(*std::exchange(next_request_, std::nullopt));
  }));
}

// gRPC reports a message that it cannot parse as the end of a stream that is in fact still open,
// and Finish would then wait for ever. So it is given only bytes to read.
void HandshakeStream::Read() {
  call_->Read(&received_, loop_.Then([this, self = shared_from_this()](bool ok) {
    if (!ok) return Finish();
    v1::HandshakeResponse response;
    (void)Parse(received_, response);  // A failure leaves it with no step.
    if (const auto listener = listener_.lock()) listener->OnResponse(*this, response);
    // A read returns HTTP/2 credit for the last response. That takes a packet of its own unless a
    // request has just carried it, so let the caller of a finished handshake start the next first.
    if (writing_) return Read();
    read_later_.Set(Clock::now(), [self] { self->Read(); });
  }));
}

void HandshakeStream::Finish() {
  call_->Finish(&status_, loop_.Then([this, self = shared_from_this()](bool) {
    if (const auto listener = listener_.lock()) listener->OnEnd(*this, status_);
  }));
}

}  // namespace pqkx::rpc
