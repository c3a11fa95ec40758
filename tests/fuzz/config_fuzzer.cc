// Any bytes as an identity, settings or peer file, a token or a PROXY header. An error names the
// file, and a peer that is accepted reads back the same from the file that pqkx would write.
#include "common/net/proxy_header.h"
#include "pqkx/config/identity_file.h"
#include "pqkx/config/peers.h"
#include "pqkx/config/settings.h"
#include "pqkx/config/token.h"
#include "script.h"

using namespace pqkx;
using fuzz::Check;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const ByteView bytes(data, size);
  const std::string path = "peers/hub.toml";
  const auto accepted = [&](const auto& result) {
    Check(result || result.error().message().find(path) != std::string::npos);
    return static_cast<bool>(result);
  };
  accepted(config::ParseIdentity(bytes, path));
  accepted(config::ParseSettings(AsText(bytes), path));
  if (const auto peer = config::ParsePeer(AsText(bytes), path); accepted(peer)) {
    Check(config::ParsePeer(config::PeerText(*peer), path).value() == *peer);
  }
  if (const auto token = config::ParseToken(bytes)) {
    Check(config::ParseToken(config::TokenText(*token).Expose())->hub == token->hub);
  }
  net::ProxyHeader header;
  bool valid = true;
  while (valid && header.missing() > 0 && header.missing() <= size - header.size()) {
    valid = static_cast<bool>(header.Add(bytes.subspan(header.size(), header.missing())));
  }
  if (valid && header.missing() == 0 && !header.caller().empty()) {
    Check(config::AddressRange::Parse(header.caller())->Contains(header.caller()));
  }
  return 0;
}
