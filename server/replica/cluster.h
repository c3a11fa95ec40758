// One replica's place among the others: its lease, who else is there, and whether it may serve.
//
// Each second it renews its lease, rewrites its own record, and waits for the watch to bring that
// back. This shows that it can write, and that its copy is fresh. It stops serving before etcd can
// end the lease, so the others never count it as gone while it still acts. While nothing happens, a
// read takes the place of four writes in five.
#pragma once

#include "pqkx/client/daemon_status.h"
#include "server/node/monitor.h"
#include "server/replica/key_sharing.h"
#include "server/replica/leases.h"
#include "server/replica/restore_guard.h"
#include "server/replica/upkeep.h"

namespace pqkx::server::replica {

class Cluster {
 public:
  static constexpr std::chrono::seconds kLeaseLasts{6};
  static constexpr std::chrono::seconds kServesFor{5};  // After the start of its last good beat.

  // `notes` is null if this replica's own store does not last.
  Cluster(async::Executor& executor, Etcd& etcd, Monitor& monitor, std::string name, Notes* notes);
  ~Cluster();

  // As for Mac. The first call starts it.
  void SetIdentities(const std::vector<Identity>& identities);

  // It serves no more, and ends every task with `why`. `done` follows once the others have been
  // told, or that has failed.
  void Leave(const Error& why, async::Job done);

  bool serving() const;

  // True at one replica at most: the longest ready, unless it has given way to one whose files make
  // it call more peers.
  bool starts_rotations() const;
  void set_peers_called(std::function<size_t()> count) { peers_called_ = std::move(count); }

  // Every replica keeps its sealing keys on disk.
  bool lasts() const;
  const Status& disk_health() const { return sharing_.health(); }

  bool Has(LeaseId member) const { return members_.contains(member); }
  bool Awaits(const Record& record) const { return sharing_.Awaits(record); }

  // Told "" when serving or starts_rotations has changed, and a member's lease when it has gone.
  Subscribers& changes() { return changes_; }

  // While `busy` holds, records have been received and not yet acted on. Call BeatSoon at its end.
  void set_busy(std::function<bool()> busy) { busy_ = std::move(busy); }
  void BeatSoon();

  // Tells the others the count of its snapshot. It does not serve while there is an `obstacle`.
  void SetRegistry(int64_t count, std::string obstacle);
  const Members& members() const { return members_; }
  bool HasEarlierRelease() const;  // One that keeps no such count.

  // While any replica has keys that are not yet in etcd, none may call a key unknown.
  void SetCarrying(bool carrying);
  bool AnyIsCarrying() const;

  void set_peers_digest(std::string digest);
  bool PeersAgree() const;  // Every replica has last told of that digest.

  // Until every replica has acted on that revision, or has stopped serving.
  Task<Status> AwaitAll(Revision revision);

  // Until it has told the others of its digest, if it serves.
  Task<Status> Flush();

  // Until it serves, or has failed several times.
  Task<Status> AwaitStart();

  void Describe(client::DaemonStatus& status) const;

  async::Time Now() const { return executor.Now(); }

  async::Executor& executor;
  Mac mac;
  KeyRing ring;
  Ledger ledger;
  Leases leases;
  Outbox outbox;
  Tasks tasks;

 private:
  Task<Status> Run();
  Task<Status> Beat();
  Task<Status> FindHost();
  Task<Status> KeepLease();
  bool IsIdle() const;
  Task<Status> RevokeLease();
  void LoseLease();
  void StartAfresh();
  std::string OwnRecord();
  void OnRecord(const std::string& name);
  void ReadMember(const std::string& name);
  void Update();
  void TellChanges();
  bool IsInTouch() const;
  bool IsOldestMember() const;
  std::optional<Revision> ReadySince(LeaseId member) const;
  bool IsFirstInLine(LeaseId member) const;
  void GiveWayIfFilesAreMissing();
  bool YieldsToUnauthenticated() const;
  std::string WhyNotServing() const;

  Etcd& etcd_;
  Monitor& monitor_;
  const std::string name_;
  Notes* const notes_;
  KeySharing sharing_{executor, ledger, outbox, mac, ring, notes_, [this] { BeatSoon(); }};
  RestoreGuard guard_{executor, ledger, leases, notes_};
  async::Handle following_;
  async::Handle starting_afresh_;
  async::Timer leaving_{executor};
  async::Timer update_{executor};
  async::Timer lapse_{executor};
  Signal signal_{executor};
  Subscribers changes_;
  std::function<bool()> busy_ = [] { return false; };
  std::function<size_t()> peers_called_ = [] { return 0; };
  Revision gave_way_ = 0;
  std::string peers_digest_;
  int64_t registry_count_ = 0;
  std::string obstacle_;
  bool carrying_ = false;

  std::string host_;  // Names its records, and outlasts its identity.
  bool host_is_filed_ = false;
  std::string host_problem_;

  bool has_lease_ = false;
  bool ready_ = false;  // Under this lease.
  bool beat_soon_ = false;
  async::Time renewed_ = async::Time::min();
  async::Time written_ = async::Time::min();
  async::Time last_news_ = async::Time::min();
  async::Time serves_until_ = async::Time::min();
  Revision applied_ = 0;
  int failures_ = 0;
  std::string error_;
  std::optional<Error> left_;
  std::pair<bool, bool> told_;

  Members members_;
  std::map<std::string, Revision> unauthenticated_;  // Members whose records do not pass.
  std::map<LeaseId, async::Time> other_peers_since_;
  Upkeep upkeep_{executor, etcd_, ledger, monitor_};
  Tasks last_task_{executor};
};

}  // namespace pqkx::server::replica
