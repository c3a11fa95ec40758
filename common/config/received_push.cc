#include "common/config/received_push.h"

#include <algorithm>
#include <utility>

#include "common/config/peer_file.h"

namespace pqkx::config {
namespace {

constexpr const char* kFirstIdentity = "fingerprint";
constexpr const char* kNextIdentity = "next_fingerprint";

std::string ValueOrNone(const PushedValues& values, std::string_view key) {
  const auto found = values.find(key);
  return found == values.end() ? "" : found->second;
}

bool NamesIdentity(const PushedValues& values, const Fingerprint& identity) {
  const std::string hex = identity.ToHex();
  return ValueOrNone(values, kFirstIdentity) == hex || ValueOrNone(values, kNextIdentity) == hex;
}

void Override(ReceivedPush& push, const std::string& key) {
  push.covered.erase(key);
  push.overridden.insert(push.values.extract(key));
}

// The two fingerprints are one setting, so voiding the first voids both.
void EraseIdentities(ReceivedPush& push, bool both) {
  push.values.erase(kNextIdentity);
  if (both) push.values.erase(kFirstIdentity);
}

void RejectIdentities(ReceivedPush& push) {
  push.rejected = std::exchange(push.id, "");
  push.reason = "its own file has since changed this host's fingerprints";
}

void FollowIdentities(ReceivedPush& push, const Peer& file) {
  const std::string first = ValueIn(file, kFirstIdentity);
  const std::string next = ValueIn(file, kNextIdentity);
  const bool first_changed = std::exchange(push.covered[kFirstIdentity], first) != first;
  const bool next_changed = std::exchange(push.covered[kNextIdentity], next) != next;
  if (!push.values.contains(kFirstIdentity)) return;
  const std::string pushed_next = ValueOrNone(push.values, kNextIdentity);
  if (first_changed ? first == push.values[kFirstIdentity] : !next_changed || next == pushed_next) {
    return;
  }
  EraseIdentities(push, /*both=*/first_changed);
  if (first_changed && first == pushed_next) return;  // The file has only gone a step ahead.
  RejectIdentities(push);
}

Status TakeIdentities(PushedValues& values, const Peer& before, bool had_some,
                      const Fingerprint& proved) {
  const bool has_some = values.contains(kFirstIdentity) || values.contains(kNextIdentity);
  if (!has_some && !had_some) return {};
  if (has_some && (!values.contains(kFirstIdentity) || !NamesIdentity(values, proved))) {
    return Error(Reason::kInvalidArgument,
                 "a push must name the fingerprint that its handshake proved");
  }
  // An identity that this host never had, or has dropped, may come only as the next one.
  if (!has_some || !before.Accepts(PQKX_TRY(Fingerprint::Parse(values[kFirstIdentity])))) {
    values[kFirstIdentity] = proved.ToHex();
    values.erase(kNextIdentity);
  }
  values.emplace(kNextIdentity, "");
  return {};
}

}  // namespace

ReceivedPush ReceivedPush::Parse(std::string_view record) {
  return {.id = FieldOf(record, "id"),
          .values = ParseValuesLine(FieldOf(record, "values")),
          .covered = ParseValuesLine(FieldOf(record, "covered")),
          .overridden = ParseValuesLine(FieldOf(record, "overridden")),
          .rejected = FieldOf(record, "rejected"),
          .reason = PlainReason(FieldOf(record, "reason"))};
}

std::string ReceivedPush::Text() const {
  return RecordText({{"id", id},
                     {"values", ValuesLine(values)},
                     {"covered", ValuesLine(covered)},
                     {"overridden", ValuesLine(overridden)},
                     {"rejected", rejected},
                     {"reason", reason}});
}

void ReceivedPush::Follow(const Peer& file) {
  const bool is_another_host = !covered.empty() && !NamesIdentity(covered, file.fingerprint) &&
                               !NamesIdentity(values, file.fingerprint);
  if (!file.managed || is_another_host) *this = {};
  if (covered.empty()) return;
  FollowIdentities(*this, file);
  for (const std::string_view setting : kPushedSettings) {
    const std::string key(setting);
    const std::string now = ValueIn(file, key);
    if (overridden.contains(key) && overridden[key] == now) values.insert(overridden.extract(key));
    if (!values.contains(key)) continue;
    if (std::exchange(covered[key], now) != now && values[key] != now) Override(*this, key);
  }
  // The file is sound alone, so one of the two settings was pushed.
  while (const auto need = FindUnmetNeed(Over(file))) {
    const char* const key = values.contains(need->key) ? need->key : need->needed;
    if (!values.contains(key)) break;
    Override(*this, key);
  }
}

void ReceivedPush::Uncover(const std::string& key, const Peer& file) {
  if (!values.contains(key) || values[key] == ValueIn(file, key)) return;
  if (key == kFirstIdentity || key == kNextIdentity) {
    EraseIdentities(*this, /*both=*/key == kFirstIdentity);
    return RejectIdentities(*this);
  }
  Override(*this, key);
  Follow(file);
}

Result<ReceivedPush> ReceivedPush::With(const std::string& id, std::string_view toml,
                                        const Peer& file, const Fingerprint& proved) const {
  ReceivedPush next{.id = id, .values = PQKX_TRY(ParsePush(toml))};
  PQKX_TRY(TakeIdentities(next.values, Over(file), values.contains(kFirstIdentity), proved));
  for (const auto& [key, value] : overridden) {
    if (ValueOrNone(next.values, key) == value) Override(next, key);
  }
  for (const auto& [key, value] : next.values) next.covered[key] = ValueIn(file, key);
  for (const char* key : {kFirstIdentity, kNextIdentity}) next.covered[key] = ValueIn(file, key);

  const Peer peer = next.Over(file);
  if (const auto need = FindUnmetNeed(peer)) {
    return Error(Reason::kInvalidArgument, need->key, " needs ", need->needed, ": ", need->why);
  }
  if (peer.scheme != file.scheme &&
      PQKX_TRY(FindKem(peer.scheme))->info().tier != Tier::kStandard) {
    return Error(Reason::kInvalidArgument, peer.scheme,
                 " is not of the tier standard, so only the peer's own file can choose it");
  }
  return next;
}

Result<ReceivedPush> ReceivedPush::WithIdentitiesOf(const std::string& id, std::string_view toml,
                                                    const Peer& file,
                                                    const Fingerprint& proved) const {
  PushedValues pushed = PQKX_TRY(ParsePush(toml));
  if (!pushed.contains(kFirstIdentity)) return Error(Reason::kNotFound, "it names no identity");
  PQKX_TRY(TakeIdentities(pushed, Over(file), /*had_some=*/true, proved));
  ReceivedPush next = *this;
  next.id = next.rejected = id;
  for (const char* key : {kFirstIdentity, kNextIdentity}) {
    next.values[key] = pushed[key];
    next.covered[key] = ValueIn(file, key);
  }
  return next;
}

Result<ReceivedPush> LoadReceivedPush(const Paths& paths, const Peer& file) {
  if (!file.managed) return ReceivedPush();
  const Result<SecretBytes> record = ReadPeerFile(ReceivedPushPath(paths, file.name));
  if (!record && record.error().reason() == Reason::kNotFound) return ReceivedPush();
  if (!record) return record.error();
  ReceivedPush push = ReceivedPush::Parse(AsText(record->Expose()));
  push.Follow(file);
  return push;
}

Peer WithPushed(const Paths& paths, const Peer& file) {
  const Result<ReceivedPush> push = LoadReceivedPush(paths, file);
  return push ? push->Over(file) : file;
}

}  // namespace pqkx::config
