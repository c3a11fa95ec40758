// SKIP, the Secure Key Integration Protocol (draft-cisco-skip-02). Each device is a system of its
// own, so that a request names the device at the other end.
#include <fnmatch.h>

#include "gateway/http.h"
#include "output/secret_writer.h"
#include "pqkx/random.h"
#include "pqkx/text.h"

namespace pqkx::gateway {
namespace {

constexpr int kMostEntropyBits = 8192;

// The ways in which a remoteSystemID can mean a device, from the worst to the best.
enum class IdMatch { kNone, kPeer, kGlob, kExact };

IdMatch MatchId(const std::string& id, const std::string& name, const RemoteDevice& remote) {
  if (id == remote.skip_id || id == name) return IdMatch::kExact;
  if (id.empty() || id.find('\0') != std::string::npos) return IdMatch::kNone;
  if (fnmatch(remote.skip_id.c_str(), id.c_str(), FNM_NOESCAPE) == 0) return IdMatch::kGlob;
  return id == remote.peer ? IdMatch::kPeer : IdMatch::kNone;
}

// The caller's remote devices that the request matches best. There is at least one.
Result<std::vector<std::string>> NamedDevices(const Caller& caller, const Request& request) {
  const std::string id = PQKX_TRY(request.Parameter("remoteSystemID")).value_or("");
  std::map<IdMatch, std::vector<std::string>> devices;
  for (const auto& [name, remote] : caller.settings.remotes) {
    const IdMatch match = MatchId(id, name, remote);
    if (match != IdMatch::kNone && caller.local().MayReach(name)) devices[match].push_back(name);
  }
  if (!devices.empty()) return devices.rbegin()->second;
  return Error(Reason::kInvalidArgument, "unknown remoteSystemID ", Quoted(id),
               "; /capabilities lists those that this device may use");
}

Reply Capabilities(const Caller& caller) {
  std::set<std::string> ids;
  for (const auto& [name, remote] : caller.settings.remotes) {
    if (caller.local().MayReach(name)) ids.insert(remote.skip_id);
  }
  // Section 4.1.2 forbids an empty list.
  if (ids.empty()) return Reply::Refusal(500, "the gateway's file has no [remote.NAME] section");
  output::Json systems = output::Json::Array();
  for (const std::string& id : ids) systems.Push(id);
  return Reply::Ok(output::Json::Object({{"entropy", true},
                                         {"key", true},
                                         {"algorithm", "pqkx"},
                                         {"localSystemID", caller.local().skip_id},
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

Reply MakeKey(const Caller& caller, const Request& request,
              const std::vector<std::string>& devices) {
  if (devices.size() > 1) {
    return Reply::Refusal(
        400, "this remoteSystemID could mean " + Quoted(devices[0]) + " or " + Quoted(devices[1]) +
                 "; give each device its own system_id at both gateways, or leave them all out");
  }
  const auto bits = request.NumberParameter("size");
  const auto length = bits ? KeyLengthOfBits(*bits) : bits.error();
  if (!length) return Reply::Refusal(400, length.error().message());
  const std::string& other = devices[0];
  const auto created = caller.daemon.CreateKey(
      caller.settings.remotes.at(other).peer, PairLabel(caller.device.name, other),
      {.length = *length, .lifetime = caller.settings.key_lifetime.value_or(kDefaultKeyLifetime)});
  if (!created) return Reply::Refusal(500, created.error().message());
  return KeyReply(created->key, "made for " + Quoted(other));
}

// Several devices are no ambiguity here, since only one of them can have made the key.
Reply ClaimKey(const Caller& caller, const std::string& id,
               const std::vector<std::string>& devices) {
  std::string missing;
  for (const std::string& other : devices) {
    const auto key = caller.daemon.ClaimKey(caller.settings.remotes.at(other).peer,
                                            PairLabel(other, caller.device.name), id);
    if (key) return KeyReply(*key, "claimed from " + Quoted(other));
    const Reason reason = key.error().reason();
    if (reason != Reason::kNotFound) {
      return Reply::Refusal(reason == Reason::kInvalidArgument ? 400 : 500, key.error().message());
    }
    missing = key.error().message();
  }
  return Reply::Refusal(400, missing + "; both gateways must give the two devices the same names");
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

  const auto devices = NamedDevices(caller, request);
  if (!devices) return Reply::Refusal(400, devices.error().message());
  return path.size() == 1 ? MakeKey(caller, request, *devices)
                          : ClaimKey(caller, path[1], *devices);
}

}  // namespace pqkx::gateway
