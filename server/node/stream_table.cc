#include "server/node/stream_table.h"

namespace pqkx::server {

async::Handle StreamTable::Admit(const Source& source, Stream& stream) {
  if (closed_) {
    stream.End(*closed_);
    return nullptr;
  }
  const auto admission = slots_.Admit(source, &stream, limits_.streams);
  switch (admission.outcome) {
    case Admitted::kNo:
      Refuse(stream);
      return nullptr;
    case Admitted::kByDisplacing:
      Refuse(*admission.displaced);
      break;
    case Admitted::kYes:
      break;
  }
  monitor_.SetOpenStreams(slots_.size());
  return async::OnDrop([this, source, ticket = admission.ticket] {
    slots_.Release(source, ticket);
    monitor_.SetOpenStreams(slots_.size());
  });
}

void StreamTable::Refuse(Stream& stream) {
  last_refusal_ = executor_.Now();
  stream.End(Error(Reason::kResourceExhausted, "this host's limits.streams (", limits_.streams,
                   ") is reached, and your address has its share; open fewer streams at once"));
}

void StreamTable::Close(const Error& error) {
  closed_ = error;
  slots_.ForEach([&](Stream* stream) { stream->End(error); });
}

}  // namespace pqkx::server
