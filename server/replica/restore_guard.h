#pragma once

#include <set>

#include "server/node/key_store.h"
#include "server/replica/key_ring.h"
#include "server/replica/leases.h"
#include "server/replica/ledger.h"

namespace pqkx::server::replica {

// Notices an etcd that was restored from a backup, which would give out keys a second time.
//
// Each beat also writes a record that outlasts the process. A backup lacks the last of those
// writes, whatever revision it is restored at. The replica's own store has its revision too, so the
// next process can tell as well.
//
// Those records also show where the backup ends. No process writes a key before its first beat, and
// one that notices starts a new record. So all is the backup's that is older than the first record
// to be made after the restore.
class RestoreGuard {
 public:
  RestoreGuard(const async::Executor& executor, Ledger& ledger, Leases& leases, Notes* notes);

  // Calls Ledger::GoneBack if etcd lacks the last beat.
  Task<Status> Check();

  // Whether etcd has the last beat, and nothing that the ledger's copy lacks.
  Task<Result<bool>> IsQuiet();

  // Makes `beat` fail unless it follows the last. Call Beaten if it succeeds.
  Task<Status> AddTo(Transaction& beat);
  void Beaten(Revision revision);

  // etcd has gone back. Purge deletes the backup's records, and any under the sealing keys from
  // before, since a replica that was already away at the backup cannot tell, and would use them.
  void StartAfresh(std::set<SealingId> keys_from_before);
  Task<Status> Purge();

 private:
  Task<Result<Outcome>> Read(const std::string& name);
  Status CheckHas(const Record& beat, Revision last);
  Revision FirstAfterRestore(const Page& beats) const;

  const async::Executor& executor_;
  Ledger& ledger_;
  Leases& leases_;
  Notes* const notes_;
  std::string record_;  // Each process has its own, so copies of one store do not clash.
  Revision last_beat_ = 0;
  std::optional<records::LastBeat> last_process_;  // Until the first beat.
  std::set<SealingId> to_purge_;
  std::optional<Revision> beat_in_backup_;  // Until the purge is done. 0 if the backup has none.
  std::set<LeaseId> earlier_;               // The newest processes to have begun before this one.
  std::weak_ptr<void> writing_;
};

}  // namespace pqkx::server::replica
