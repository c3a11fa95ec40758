// SKIP, the Secure Key Integration Protocol. A request names the key provider at the other end.
#include "gateway/http.h"
#include "output/secret_writer.h"
#include "pqkx/random.h"
#include "pqkx/text.h"

namespace pqkx::gateway {
namespace {

constexpr std::string_view kSkipLabel = "skip";
constexpr int kMostEntropyBits = 8192;

// The peer of each system that the caller may use. A key is not bound to a device, so the caller
// must be allowed to reach every device behind that peer.
std::map<std::string, std::string> PeersBySystem(const Caller& caller) {
  std::map<std::string, std::string> peers;
  std::set<std::string> barred;
  for (const auto& [name, remote] : caller.settings.remotes) {
    if (caller.local().MayReach(name)) {
      peers.emplace(remote.system_id, remote.peer);
    } else {
      barred.insert(remote.peer);
    }
  }
  std::erase_if(peers, [&](const auto& entry) { return barred.contains(entry.second); });
  return peers;
}

Result<std::string> NamedPeer(const Caller& caller, const Request& request) {
  const std::string system = PQKX_TRY(request.Parameter("remoteSystemID")).value_or("");
  if (const auto peer = PeersBySystem(caller).extract(system)) return peer.mapped();
  return Error(Reason::kInvalidArgument, "unknown remoteSystemID ", Quoted(system),
               "; /capabilities lists those whose every device is among this one's remotes");
}

Reply Capabilities(const Caller& caller) {
  output::Json systems = output::Json::Array();
  for (const auto& [system, peer] : PeersBySystem(caller)) systems.Push(system);
  return Reply::Ok(output::Json::Object({{"entropy", true},
                                         {"key", true},
                                         {"algorithm", "pqkx"},
                                         {"localSystemID", caller.settings.system_id},
                                         {"remoteSystemID", systems}}));
}

Reply Entropy(const Request& request) {
  const auto asked = request.NumberParameter("minentropy");
  const int bits = asked ? static_cast<int>(asked->value_or(8 * kDefaultKeyLength)) : 0;
  if (bits < 1 || bits > kMostEntropyBits) {
    return Reply::Refusal(400, "minentropy shall be from 1 to " + std::to_string(kMostEntropyBits));
  }
  SecretBytes random((bits + 7) / 8);
  if (const Status drawn = SystemRandom().Fill(random.Expose()); !drawn) {
    return Reply::Refusal(500, drawn.error().message());
  }
  output::SecretWriter json;
  json << R"({"randomStr":")" << SecretToHex(random.Expose()) << R"(","minentropy":)"
       << std::to_string(8 * random.size()) << "}";
  return {.json = json.Finish()};
}

Reply KeyReply(const client::Key& key, const std::string& deed) {
  output::SecretWriter json;
  json << R"({"keyId":")" << key.id << R"(","key":")" << SecretToHex(key.secret.Expose()) << "\"}";
  return {.json = json.Finish(), .note = deed + ": " + key.id};
}

Reply MakeKey(const Caller& caller, const Request& request, const std::string& peer) {
  const auto bits = request.NumberParameter("size");
  const auto length = bits ? KeyLengthOfBits(*bits) : bits.error();
  if (!length) return Reply::Refusal(400, length.error().message());
  const auto created = caller.daemon.CreateKey(
      peer, kSkipLabel, {.length = *length, .lifetime = caller.settings.key_lifetime});
  if (!created) return Reply::Refusal(500, created.error().message());
  return KeyReply(created->key, "made for " + peer);
}

Reply ClaimKey(const Caller& caller, const std::string& id, const std::string& peer) {
  const auto key = caller.daemon.ClaimKey(peer, kSkipLabel, id);
  if (key) return KeyReply(*key, "claimed from " + peer);
  const Reason reason = key.error().reason();
  const bool is_wrong_id = reason == Reason::kNotFound || reason == Reason::kInvalidArgument;
  return Reply::Refusal(is_wrong_id ? 400 : 500, key.error().message());
}

}  // namespace

Reply ServeSkip(const Caller& caller, const Request& request) {
  const std::vector<std::string>& path = request.path;
  const std::string first = path.empty() ? "" : path[0];
  const bool is_key = first == "key" && path.size() <= 2;
  if (!is_key && (path.size() != 1 || (first != "capabilities" && first != "entropy"))) {
    return Reply::Refusal(404, "expected /capabilities, /key, /entropy or /api/v1/keys");
  }
  if (request.method != "GET") return Reply::WrongMethod("GET");
  if (!is_key) return first == "entropy" ? Entropy(request) : Capabilities(caller);

  const auto peer = NamedPeer(caller, request);
  if (!peer) return Reply::Refusal(400, peer.error().message());
  return path.size() == 1 ? MakeKey(caller, request, *peer) : ClaimKey(caller, path[1], *peer);
}

}  // namespace pqkx::gateway
