// What only joining and commands change: who has joined, who was removed, and the invitations with
// their uses. One daemon keeps it in folders, and replicas in etcd.
#pragma once

#include "common/config/records.h"
#include "server/node/subscribers.h"

namespace pqkx::server {

using config::RecordChanges;
using config::Records;

class Registry {
 public:
  // Works out a change from records(), and has no other effect. It may be asked again.
  using Plan = std::function<Result<RecordChanges>()>;

  static constexpr size_t kMostInAChange = 100;

  virtual ~Registry() = default;

  const Records& records() const { return records_; }
  int joined_peers() const { return joined_peers_; }
  int UsesOf(const std::string& invitation) const;

  // Those that would change a record.
  RecordChanges NewsIn(RecordChanges changes) const;

  // Told the name of each record that has changed, and then "".
  Subscribers& changes() { return changes_; }

  // Makes all of the plan's change or none, and no other change comes between the plan and that.
  // After success, records() has it, here and at every replica. `done` runs exactly once. After an
  // error that is not the plan's own, the change may have been made.
  virtual void Commit(Plan plan, async::Callback<Status> done) = 0;

  // An error if that record may exist, and is not in records() because it cannot be read.
  virtual Status CheckRecord(const std::string& /*name*/) { return {}; }

  // Why a change could not be saved now, as far as can be told without trying.
  virtual Status CheckWritable() const { return {}; }

  // Replicas have files of their own, so they record removals, and compare digests of those files.
  virtual bool is_shared() const { return false; }
  virtual void Announce(const Fingerprint& /*files_digest*/) {}
  virtual bool FilesAgree() const { return true; }

 protected:
  // Changes records(), and tells the subscribers. It returns the part that was news.
  RecordChanges Adopt(RecordChanges changes);

 private:
  Records records_;
  int joined_peers_ = 0;
  std::map<std::string, int> uses_;
  Subscribers changes_;
};

// Keeps records from one run of a daemon to the next. It saves in the background.
class Journal {
 public:
  virtual ~Journal() = default;

  // Call it once. None if nothing was saved, or that has been lost. `whole` gives all that the
  // changes so far add up to, and `on_idle` follows the end of each time that it was busy.
  virtual std::optional<config::Snapshot> Open(std::function<config::Snapshot()> whole,
                                               async::Job on_idle) = 0;

  // The count never falls.
  virtual void Add(RecordChanges changes, int64_t count) = 0;

  // False once it has failed, though it keeps trying.
  virtual bool busy() const = 0;
};

}  // namespace pqkx::server
