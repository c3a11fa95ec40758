#include "server/replica/cluster.h"

#include <algorithm>
#include <charconv>

#include "pqkx/text.h"

namespace pqkx::server::replica {
namespace {

using namespace std::chrono_literals;
using Level = Monitor::Level;

constexpr auto kBeatEvery = 1s;
constexpr auto kPauseAfterAFailure = 200ms;
constexpr auto kIdleWriteEvery = 5s;
constexpr auto kIdleAfter = 10s;  // By then the beats have made every earlier write void.
constexpr auto kFilesMayDifferFor = 5s;
constexpr int kFailuresAtTheStart = 6;

// Long enough for a member that has died to lose its lease, also after an election in etcd.
constexpr auto kLongestWaitForAll = 15s;

std::string HostRecord(const Fingerprint& identity) {
  return "pqkx/identities/" + identity.ToHex();
}

}  // namespace

Cluster::Cluster(async::Executor& executor, Etcd& etcd, Monitor& monitor, std::string name,
                 Notes* notes)
    : executor(executor),
      ledger(executor, etcd),
      leases(executor, etcd),
      outbox(executor, ledger),
      tasks(executor),
      etcd_(etcd),
      monitor_(monitor),
      name_(std::move(name)),
      notes_(notes),
      following_(ledger.changes().Add(std::bind_front(&Cluster::OnRecord, this))),
      starting_afresh_(ledger.going_back().Add([this](const auto& /*name*/) { StartAfresh(); })) {}

Cluster::~Cluster() { tasks.Close(OutOfStep()); }

void Cluster::SetIdentities(const std::vector<Identity>& identities) {
  const bool first = mac.fingerprints().empty();
  if (left_ || !mac.SetIdentities(identities)) return;
  host_is_filed_ = false;
  if (!first) {
    BeatSoon();
    return ledger.changes().Tell("");
  }
  const auto give_up = [this](const Status& ended) {
    if (!left_) leaving_.Set(async::Time::min(), [this, ended] { Leave(ended.error(), [] {}); });
  };
  tasks.Start(Run(), give_up);
  tasks.Start(outbox.Run([this] { return IsInTouch(); }), give_up);
  tasks.Start(upkeep_.Run(signal_, [this] { return serving(); }));
}

void Cluster::Leave(const Error& why, async::Job done) {
  if (std::exchange(left_, why)) return done();
  ledger.Close();
  update_.Cancel();
  tasks.Close(why);
  sharing_.WipeAll();
  TellChanges();
  last_task_.Start(RevokeLease(), [done = std::move(done)](const Status&) { done(); });
}

// Else it would give out again the keys that have been claimed, and make again those that were
// made.
void Cluster::StartAfresh() {
  monitor_.Log(Level::kWarning, "etcd has gone back to an earlier state, so its keys are dropped");
  guard_.StartAfresh(sharing_.WipeAll());
  LoseLease();
  for (const Record& record : ledger.Under(kSealed / "")) ledger.changes().Tell(record.name);
}

Task<Status> Cluster::RevokeLease() {
  if (!has_lease_) co_return Status();
  co_return co_await etcd_.Revoke(ledger.lease());
}

Task<Status> Cluster::Run() {
  const std::function<bool()> soon = [this] { return beat_soon_; };
  for (;;) {
    const async::Time began = Now();
    const Status beaten = co_await Beat();
    failures_ = beaten ? 0 : failures_ + 1;
    error_ = beaten ? "" : beaten.error().message();
    Update();
    if (beaten) {
      co_await signal_.Until(soon, began + kBeatEvery);
    } else {
      co_await Sleep(executor, kPauseAfterAFailure);
    }
  }
}

Task<Status> Cluster::Beat() {
  if (!host_is_filed_) PQKX_CO_TRY(co_await FindHost());
  PQKX_CO_TRY(co_await KeepLease());
  if (failures_ > 0 || ledger.is_stale()) {
    PQKX_CO_TRY(co_await guard_.Check());
    PQKX_CO_TRY(co_await ledger.Follow());
  }
  PQKX_CO_TRY(co_await guard_.Purge());
  // A read needs etcd's quorum too, and shows that the copy is fresh if it finds no later revision.
  Result<bool> skip = false;
  if (IsIdle()) skip = co_await guard_.IsQuiet();
  if (!skip) co_return skip.error();
  if (*skip) {
    serves_until_ = renewed_ + kServesFor;
    co_return Status();
  }
  Transaction beat;
  PQKX_CO_TRY(co_await guard_.AddTo(beat));
  beat_soon_ = false;
  beat.writes.push_back({ledger.member(), OwnRecord(), ledger.lease()});
  if (ready_ && !ReadySince(ledger.lease())) {
    beat.writes.push_back({kReady / std::to_string(ledger.lease()), "", ledger.lease()});
  }
  const Result<Outcome> outcome = co_await ledger.Try(beat);
  if (!outcome && outcome.error().reason() == Reason::kNotFound) leases.Forget();
  if (!outcome) co_return outcome.error();
  if (!outcome->succeeded) co_return Error(Reason::kUnavailable, "etcd has taken a write late");
  guard_.Beaten(outcome->revision);
  written_ = Now();
  const bool echoed = co_await ledger.CatchUp(outcome->revision);
  if (!echoed) co_return Error(Reason::kUnavailable, "etcd's watch has fallen behind");
  serves_until_ = renewed_ + kServesFor;
  co_return Status();
}

bool Cluster::IsIdle() const {
  return serving() && failures_ == 0 && !beat_soon_ && Now() >= last_news_ + kIdleAfter &&
         Now() + 500ms < written_ + kIdleWriteEvery;
}

void Cluster::LoseLease() {
  gave_way_ = 0;
  has_lease_ = ready_ = host_is_filed_ = false;
  serves_until_ = async::Time::min();
  TellChanges();
}

Task<Status> Cluster::KeepLease() {
  const async::Time now = Now();
  if (has_lease_) {
    if (now < renewed_ + kBeatEvery / 2) co_return Status();
    const Status renewed = co_await etcd_.Renew(ledger.lease());
    if (renewed) renewed_ = now;
    if (renewed || renewed.error().reason() != Reason::kNotFound) co_return renewed;
  }
  if (has_lease_) LoseLease();
  const Result<LeaseId> lease = co_await etcd_.Grant(kLeaseLasts);
  if (!lease) co_return lease.error();
  has_lease_ = true;
  renewed_ = now;
  ledger.set_lease(*lease);
  ledger.Invalidate();
  leases.Forget();
  co_return Status();
}

// Each identity that the host has had, or will have, leads to the same records.
Task<Status> Cluster::FindHost() {
  const std::vector<Fingerprint> identities = mac.fingerprints();
  Transaction read;
  std::ranges::transform(identities, std::back_inserter(read.reads), HostRecord);
  const Result<Outcome> found = co_await etcd_.Run(read);
  if (!found) co_return found.error();

  std::string host = host_;
  Transaction file;
  host_problem_.clear();
  for (const Record& record : found->records) {
    file.conditions.push_back(Condition::Unchanged(record.name, &record));
    const auto verified = mac.Verify(record.name, record.value);
    if (!verified) file.writes.push_back({record.name});
    if (verified && host.empty()) host = verified->body;
    if (verified && host != verified->body) {
      host_problem_ = "etcd's record " + record.name +
                      " says that this host's next or old identity is a host of its own; stop the "
                      "daemons that have only that identity, delete the record, and restart";
    }
  }
  if (host.empty()) host = identities.front().ToHex().substr(0, 16);
  for (Write& write : file.writes) write.value = mac.Tag(write.name, host);
  if (!file.writes.empty()) {
    const Result<Outcome> filed = co_await etcd_.Run(file);
    if (!filed) co_return filed.error();
    if (!filed->succeeded) co_return Error(Reason::kUnavailable, "another replica is starting");
  }
  host_ = host;
  host_is_filed_ = identities == mac.fingerprints();
  ledger.set_prefix("pqkx/hosts/" + host_ + "/");
  co_return Status();
}

std::string Cluster::OwnRecord() {
  if (!busy_()) applied_ = ledger.revision();
  records::Member said;
  said.set_name(name_);
  said.set_fingerprint(mac.fingerprints().front().ToHex());
  said.set_applied(applied_);
  said.set_peers_digest(peers_digest_);
  said.set_registry_count(registry_count_);
  said.set_peers_called(peers_called_());
  said.set_gave_way(gave_way_);
  said.set_lasting(notes_ != nullptr);
  said.set_carrying(carrying_);
  sharing_.Describe(said);
  return mac.Tag(ledger.member(), said.SerializeAsString());
}

void Cluster::BeatSoon() {
  beat_soon_ = true;
  last_news_ = Now();
  signal_.Notify();
}

void Cluster::SetRegistry(int64_t count, std::string obstacle) {
  if (std::exchange(registry_count_, count) != count) BeatSoon();
  obstacle_ = std::move(obstacle);
  Update();
}

bool Cluster::lasts() const {
  return notes_ != nullptr &&
         std::ranges::all_of(std::views::values(members_),
                             [](const Member& each) { return each.said.lasting(); });
}

bool Cluster::HasEarlierRelease() const {
  return std::ranges::any_of(std::views::values(members_),
                             [](const Member& each) { return !each.said.has_registry_count(); });
}

void Cluster::SetCarrying(bool carrying) {
  if (std::exchange(carrying_, carrying) != carrying) BeatSoon();
}

bool Cluster::AnyIsCarrying() const {
  return carrying_ || std::ranges::any_of(std::views::values(members_),
                                          [](const Member& each) { return each.said.carrying(); });
}

void Cluster::set_peers_digest(std::string digest) {
  peers_digest_ = std::move(digest);
  BeatSoon();
}

bool Cluster::PeersAgree() const {
  return serving() && std::ranges::all_of(members_, [this](const auto& member) {
           return member.second.said.peers_digest() == peers_digest_;
         });
}

void Cluster::OnRecord(const std::string& name) {
  if (kFleet.Has(name)) BeatSoon();  // Somebody may be waiting to hear that it has arrived.
  if (kMembers.Has(name)) ReadMember(name);
  if (!kMembers.Has(name) || !other_peers_since_.empty()) last_news_ = Now();
  if (kMembers.Has(name) || kReady.Has(name) || kGrants.Has(name))
    update_.Set(async::Time::min(), [this] { Update(); });
}

void Cluster::ReadMember(const std::string& name) {
  const std::string text = kMembers.Owner(name);
  LeaseId lease = 0;
  std::from_chars(text.data(), text.data() + text.size(), lease);
  const Record* const record = ledger.Find(name);
  const auto verified = record ? mac.Verify(name, record->value) : std::nullopt;
  unauthenticated_.erase(name);
  if (records::Member said; verified && said.ParseFromString(verified->body)) {
    sharing_.Hear(said);
    if (said.peers_digest() == peers_digest_ || lease == ledger.lease()) {
      other_peers_since_.erase(lease);
    } else {
      other_peers_since_.emplace(lease, Now());
    }
    members_[lease] = {record->created, std::move(said)};
    return;
  }
  if (record) unauthenticated_[name] = record->created;
  other_peers_since_.erase(lease);
  if (members_.erase(lease) > 0) changes_.Tell(text);
}

void Cluster::Update() {
  if (!left_ && has_lease_ && Has(ledger.lease()) && !ledger.is_stale()) {
    if (sharing_.Update(members_, IsOldestMember() && !YieldsToUnauthenticated())) BeatSoon();
    if (!ready_ && obstacle_.empty() && sharing_.complete() && !busy_() &&
        !members_.at(ledger.lease()).said.held().empty()) {
      ready_ = true;
      BeatSoon();
    }
    GiveWayIfFilesAreMissing();
  }
  TellChanges();
}

void Cluster::TellChanges() {
  signal_.Notify();
  outbox.changed().Notify();
  serving() ? lapse_.Set(serves_until_, [this] { TellChanges(); }) : lapse_.Cancel();
  const auto before = std::exchange(told_, {serving(), starts_rotations()});
  if (before == told_) return;
  if (told_.first && !before.first) {
    monitor_.Log(Level::kInfo, "serving as a replica; in all there are ", members_.size());
  }
  if (before.first && !told_.first && !left_) monitor_.Log(Level::kWarning, WhyNotServing());
  if (told_.second && !before.second)
    monitor_.Log(Level::kInfo, "this replica starts the rotations");
  changes_.Tell("");
}

bool Cluster::IsInTouch() const {
  return !left_ && Now() < serves_until_ && Has(ledger.lease()) && !YieldsToUnauthenticated();
}

bool Cluster::serving() const {
  return ready_ && obstacle_.empty() && ring.current && IsInTouch() && ReadySince(ledger.lease());
}
bool Cluster::starts_rotations() const { return serving() && IsFirstInLine(ledger.lease()); }

std::optional<Revision> Cluster::ReadySince(LeaseId member) const {
  const Record* const record = ledger.Find(kReady / std::to_string(member));
  return record ? std::optional(record->created) : std::nullopt;
}

// A replica only ever moves back in the line, and knows of that first. So no two think that they
// are at its head.
bool Cluster::IsFirstInLine(LeaseId member) const {
  const auto place = [this](LeaseId lease) {
    const Revision gave_way =
        lease == ledger.lease() ? gave_way_ : members_.at(lease).said.gave_way();
    return std::pair(std::max(*ReadySince(lease), gave_way), *ReadySince(lease));
  };
  return ReadySince(member) && std::ranges::none_of(std::views::keys(members_), [&](LeaseId other) {
           return ReadySince(other) && place(other) < place(member);
         });
}

// Without this, a peer that is suspended here would lose its rotating key at every replica.
void Cluster::GiveWayIfFilesAreMissing() {
  const auto calls_more = [this](const auto& differing) {
    const auto& [lease, since] = differing;
    return Now() > since + kFilesMayDifferFor && ReadySince(lease) &&
           members_.at(lease).said.peers_called() > peers_called_();
  };
  if (std::ranges::any_of(other_peers_since_, calls_more) && starts_rotations() &&
      !HasEarlierRelease()) {
    gave_way_ = ledger.revision() + 1;
    BeatSoon();
  }
}

bool Cluster::IsOldestMember() const {
  const auto joined = [](const auto& entry) { return entry.second.joined; };
  return std::ranges::min_element(members_, {}, joined)->first == ledger.lease();
}

// Two groups that cannot read each other's records must not both act as the host.
bool Cluster::YieldsToUnauthenticated() const {
  if (unauthenticated_.empty() || members_.empty()) return false;
  return std::ranges::min(std::views::values(unauthenticated_)) <
         std::ranges::min(std::views::values(members_) | std::views::transform(&Member::joined));
}

Task<Status> Cluster::AwaitAll(Revision revision) {
  const std::function<bool()> all = [&] {
    return serving() && std::ranges::all_of(members_, [&](const auto& entry) {
             return entry.second.said.applied() >= revision || !ReadySince(entry.first);
           });
  };
  const bool told = co_await signal_.Until(all, Now() + kLongestWaitForAll);
  if (told) co_return Status();
  co_return Error(
      Reason::kDeadlineExceeded,
      "the change is made, but not every replica has said that it knows; see `pqkx status`");
}

Task<Status> Cluster::Flush() {
  // Without this, a removal at a replica that lacks a new peer could pass for one at all of them.
  const std::function<bool()> announced = [this] {
    return !serving() || members_.at(ledger.lease()).said.peers_digest() == peers_digest_;
  };
  co_await signal_.Until(announced, Now() + kLeaseLasts);
  co_return Status();
}

Task<Status> Cluster::AwaitStart() {
  const async::Time patient_until = Now() + kFilesMayDifferFor;  // An import ends by itself.
  const std::function<bool()> settled = [&] {
    return serving() || failures_ >= kFailuresAtTheStart || YieldsToUnauthenticated() ||
           (!obstacle_.empty() && IsInTouch() && Now() > patient_until);
  };
  co_await signal_.Until(settled, Now() + kLongestWaitForAll);
  if (serving()) co_return Status();
  co_return Error(Reason::kUnavailable, WhyNotServing());
}

std::string Cluster::WhyNotServing() const {
  const std::string start = "this replica makes and gives out no keys: ";
  if (left_) return start + left_->message();
  if (!error_.empty()) return start + error_;
  if (YieldsToUnauthenticated()) return start + "an older one has no identity in common with it";
  if (Now() >= serves_until_) return start + "etcd at " + etcd_.endpoint() + " does not answer";
  if (!obstacle_.empty()) return start + obstacle_;
  return start + (busy_() ? "it has yet to save its snapshot of the registry"
                          : "it waits for the others to send their sealing keys");
}

void Cluster::Describe(client::DaemonStatus& status) const {
  const EtcdInfo& info = upkeep_.info();
  status.etcd = {serving(), etcd_.endpoint(), info.version, ledger.revision(), info.size_bytes};
  std::vector<std::string>& problems = status.problems;
  if (!serving()) problems.push_back(WhyNotServing());
  upkeep_.AddProblems(problems);
  if (!host_problem_.empty()) problems.push_back(host_problem_);
  if (!unauthenticated_.empty()) {
    problems.emplace_back(
        "another replica has no identity in common with this one; give each the same identity "
        "files, and delete an old one only when all have switched");
  }

  std::map<Revision, LeaseId> by_age;
  for (const auto& [lease, member] : members_) by_age.emplace(member.joined, lease);
  for (const auto& [joined, lease] : by_age) {
    const records::Member& said = members_.at(lease).said;
    const bool self = lease == ledger.lease();
    status.replicas.push_back({said.name(), said.fingerprint(), self,
                               self ? serving() : ReadySince(lease).has_value(),
                               self ? starts_rotations() : IsFirstInLine(lease),
                               self || said.peers_digest() == peers_digest_});
    if (self || !serving()) continue;
    if (said.fingerprint() != status.fingerprint) {
      problems.push_back("the replica " + Quoted(said.name()) + " uses another identity, " +
                         said.fingerprint() + "; run `pqkx init --switch` on each");
    }
    const auto since = other_peers_since_.find(lease);
    if (since != other_peers_since_.end() && Now() > since->second + kFilesMayDifferFor) {
      problems.push_back("the replica " + Quoted(said.name()) +
                         " has other peers, or other settings for them; compare `pqkx peer list` "
                         "there and here");
    }
  }
}

}  // namespace pqkx::server::replica
