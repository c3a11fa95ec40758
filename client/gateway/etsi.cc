// ETSI GS QKD 014. The path names the other device: the master makes keys, and the slave claims.
#include <algorithm>
#include <array>
#include <cmath>

#include "gateway/http.h"
#include "output/base64.h"
#include "output/secret_writer.h"
#include "pqkx/text.h"

namespace pqkx::gateway {
namespace {

using output::ParsedJson;

constexpr std::array<size_t, 4> kUuidDashes{8, 13, 18, 23};

// A router may fill a cache long before it uses the keys. A daemon allows no more by default.
constexpr std::chrono::hours kCachedKeyLifetime{24};

std::string ToUuid(std::string id) {
  for (const size_t at : kUuidDashes) id.insert(at, 1, '-');
  return id;
}

Result<std::string> FromUuid(std::string uuid) {
  std::erase(uuid, '-');
  const auto id = KeyId::Parse(uuid);
  if (!id) return Error(Reason::kInvalidArgument, "key_ID shall be a UUID");
  return id->ToHex();
}

Result<ParsedJson> ParseBody(const Request& request) {
  auto json = ParsedJson::Parse(request.body.empty() ? "{}" : request.body);
  if (!json) return Error(Reason::kInvalidArgument, "the body ", json.error().message());
  if (!json->is_object()) return Error(Reason::kInvalidArgument, "the body shall be a JSON object");
  return json;
}

bool AsksForNothing(const ParsedJson& value) {
  if (const auto items = value.items()) return std::ranges::all_of(*items, AsksForNothing);
  return value.is_null() || (value.is_object() && value.names().empty());
}

// From the body, or else from the URL.
Result<std::optional<double>> Number(const Request& request, const ParsedJson& body,
                                     const std::string& name) {
  if (body[name].is_null()) return request.NumberParameter(name);
  const std::optional<double> number = body[name].number();
  if (number && *number == std::floor(*number)) return number;
  return Error(Reason::kInvalidArgument, name, " shall be a whole number");
}

struct KeyOrder {
  uint32_t count;
  uint32_t length;
};

Result<KeyOrder> ParseKeyOrder(const Request& request) {
  const ParsedJson body = PQKX_TRY(ParseBody(request));
  if (!AsksForNothing(body["extension_mandatory"])) {
    return Error(Reason::kInvalidArgument, "not all extension_mandatory parameters are supported");
  }
  if (!AsksForNothing(body["additional_slave_SAE_IDs"])) {
    return Error(Reason::kInvalidArgument, "a key can have only one slave SAE");
  }
  const double count = PQKX_TRY(Number(request, body, "number")).value_or(1);
  if (count < 1 || count > client::kLargestBatch) {
    return Error(Reason::kInvalidArgument, "number shall be from 1 to ", client::kLargestBatch);
  }
  const auto bits = PQKX_TRY(Number(request, body, "size"));
  const uint32_t length = PQKX_TRY(KeyLengthOfBits(bits));
  return KeyOrder{static_cast<uint32_t>(count), length};
}

Result<std::vector<std::string>> ParseKeyIds(const Request& request) {
  const ParsedJson body = PQKX_TRY(ParseBody(request));
  std::vector<std::string> ids;
  for (const auto& [name, value] : request.query) {
    if (name == "key_ID") ids.push_back(PQKX_TRY(FromUuid(value)));
  }
  for (const ParsedJson& item : body["key_IDs"].items().value_or(std::vector<ParsedJson>())) {
    ids.push_back(PQKX_TRY(FromUuid(item["key_ID"].text().value_or(""))));
  }
  if (ids.empty() || ids.size() > client::kLargestBatch) {
    return Error(Reason::kInvalidArgument, "give from 1 to ", client::kLargestBatch, " key_IDs");
  }
  return ids;
}

Reply KeyContainer(const std::vector<client::Key>& keys, std::string note) {
  output::SecretWriter json;
  json << R"({"keys":[)";
  for (const client::Key& key : keys) {
    json << (&key == keys.data() ? "" : ",") << R"({"key_ID":")" << ToUuid(key.id) << R"(","key":")"
         << output::SecretToBase64(key.secret.Expose()) << "\"}";
    note += " " + key.id;
  }
  json << "]}";
  return {.json = json.Finish(), .note = std::move(note)};
}

// Keys are made on demand, so the counts are those of one request.
Reply GetStatus(const Caller& caller, const std::string& slave, const RemoteDevice& remote) {
  const auto peers = caller.daemon.ListPeers(remote.peer, PairLabel(caller.device.name, slave));
  if (!peers) return Reply::Refusal(503, peers.error().message());
  if (peers->empty()) return Reply::Refusal(503, "pqkxd has no peer " + Quoted(remote.peer));
  return Reply::Ok(output::Json::Object({
      {"source_KME_ID", caller.settings.kme_id},
      {"target_KME_ID", remote.kme_id},
      {"master_SAE_ID", caller.device.name},
      {"slave_SAE_ID", slave},
      {"key_size", 8 * kDefaultKeyLength},
      {"stored_key_count", peers->front().can_create ? client::kLargestBatch : 0},
      {"max_key_count", client::kLargestBatch},
      {"max_key_per_request", client::kLargestBatch},
      {"max_key_size", 8 * kMaxKeyLength},
      {"min_key_size", 8 * kMinKeyLength},
      {"max_SAE_ID_count", 0},
  }));
}

Reply MakeKeys(const Caller& caller, const Request& request, const std::string& slave,
               const RemoteDevice& remote) {
  const auto order = ParseKeyOrder(request);
  if (!order) return Reply::Refusal(400, order.error().message());
  const auto create = [&](std::chrono::seconds lifetime) {
    return caller.daemon.CreateKeys(remote.peer, PairLabel(caller.device.name, slave), order->count,
                                    {.length = order->length, .lifetime = lifetime});
  };
  auto created = create(caller.settings.key_lifetime.value_or(kCachedKeyLifetime));
  std::string note = "made for " + Quoted(slave);
  // The default gives way to a peer's lower limit, and to instant keys that end sooner.
  if (!created && !caller.settings.key_lifetime &&
      (created.error().reason() == Reason::kInvalidArgument ||
       created.error().reason() == Reason::kFailedPrecondition)) {
    created = create(kDefaultKeyLifetime);
    if (created) {
      const auto left = created->front().key.expires_in / std::chrono::seconds(1);
      note += ", to be fetched within " + std::to_string(left) + " s";
    }
  }
  if (!created) return Reply::Refusal(503, created.error().message());
  std::vector<client::Key> keys;
  for (client::CreatedKey& one : *created) keys.push_back(std::move(one.key));
  return KeyContainer(keys, note + ":");
}

bool SaysMissing(const Error& error, const std::string& id) {
  return error.reason() == Reason::kNotFound && error.message().find(id) != std::string::npos;
}

// Tries each other device's label, since an instant key's id shows nothing without it. A claim that
// includes an id which no key has spends nothing, and its error names the first that is missing.
bool WaitsForAnotherSlave(const Caller& caller, const std::string& id, const std::string& master,
                          const RemoteDevice& remote) {
  const std::string no_key = KeyId().ToHex();
  return std::ranges::any_of(caller.settings.locals, [&](const auto& local) {
    if (local.first == caller.device.name) return false;
    const auto keys =
        caller.daemon.ClaimKeys(remote.peer, PairLabel(master, local.first), {id, no_key});
    return !keys && SaysMissing(keys.error(), no_key);
  });
}

Reply ClaimKeys(const Caller& caller, const Request& request, const std::string& master,
                const RemoteDevice& remote) {
  const auto ids = ParseKeyIds(request);
  if (!ids) return Reply::Refusal(400, ids.error().message());
  const auto keys =
      caller.daemon.ClaimKeys(remote.peer, PairLabel(master, caller.device.name), *ids);
  if (keys) return KeyContainer(*keys, "claimed from " + Quoted(master) + ":");
  const Error& error = keys.error();
  if (error.reason() != Reason::kNotFound) {
    return Reply::Refusal(error.reason() == Reason::kInvalidArgument ? 400 : 503, error.message());
  }
  for (const std::string& id : *ids) {
    if (SaysMissing(error, id) && WaitsForAnotherSlave(caller, id, master, remote)) {
      return Reply::Refusal(401, "key " + ToUuid(id) + " was made for another slave SAE");
    }
  }
  Reply reply = Reply::Refusal(400, "one or more keys specified are not found on KME");
  reply.note = error.message();
  return reply;
}

}  // namespace

Reply ServeEtsi(const Caller& caller, const Request& request) {
  if (!caller.device.has_certificate) return Reply::Refusal(401, "ETSI 014 needs a certificate");
  const std::vector<std::string>& path = request.path;
  const std::string action =
      path.size() == 5 && path[1] == "v1" && path[2] == "keys" ? path[4] : "";
  if (action != "status" && action != "enc_keys" && action != "dec_keys") {
    return Reply::Refusal(404, "expected /api/v1/keys/SAE/ and status, enc_keys or dec_keys");
  }
  if (request.method != "GET" && (request.method != "POST" || action == "status")) {
    return Reply::WrongMethod(action == "status" ? "GET" : "GET, POST");
  }

  const std::string& other = path[3];
  const auto remote = caller.settings.remotes.find(other);
  if (remote == caller.settings.remotes.end()) {
    return Reply::Refusal(400, "this gateway has no remote SAE " + Quoted(other));
  }
  if (!caller.local().MayReach(other)) {
    return Reply::Refusal(401, "this SAE may not share keys with " + Quoted(other));
  }
  if (action == "status") return GetStatus(caller, other, remote->second);
  return (action == "enc_keys" ? MakeKeys : ClaimKeys)(caller, request, other, remote->second);
}

}  // namespace pqkx::gateway
