// etcd, on the pretend clock, with the faults that its documents allow: a request that times out
// may take effect much later, history is compacted, and a new leader starts every lease afresh.
#pragma once

#include "server/replica/etcd_store.h"
#include "simulation/pretend_time.h"

namespace pqkx::simulation {

namespace replica = server::replica;

class PretendEtcd {
 public:
  struct Link {
    std::chrono::milliseconds longest_delay{};
    size_t loss_percent = 0;  // Of requests, and again of replies. A lost request may yet arrive.
    bool cut = false;
  };

  struct Lease {
    async::Duration lasts;
    async::Time ends;
  };

  struct Data {
    replica::Revision revision = 1;
    std::map<std::string, std::pair<replica::Record, replica::LeaseId>> records;
    std::map<replica::LeaseId, Lease> leases;
  };

  PretendEtcd(PretendTime& time, Dice& dice) : time_(time), dice_(dice) { ExpireLeases(); }

  // `link` must outlive the pretend time.
  std::unique_ptr<replica::Etcd> NewClient(async::Executor& executor, const Link& link);

  void Compact() { compacted_ = revision_; }
  void SkipRevisions(replica::Revision count) { revision_ += count; }
  replica::Revision revision() const { return revision_; }
  replica::Revision compacted() const { return compacted_; }
  void StretchLeases();
  size_t Count(std::string_view part) const;
  size_t LeasesThatNeverEnd() const;
  std::string ValueOf(std::string_view part) const;  // Of the first such record, or empty.

  // Requests and watches from before a stop never come to anything.
  void Stop();
  void Start();
  Data Backup() const { return {revision_, records_, leases_}; }
  void Replace(Data data, bool bump_revision);

  replica::EtcdInfo info{"pretend"};
  bool confines_users = false;  // Under RBAC they have their own names, and no Status or Compact.

  // Planted faults, for the names that hold these.
  std::optional<std::string> ignores_conditions_on;
  std::optional<std::string> drops_writes_to;

 private:
  class Client;

  Result<replica::Outcome> Run(const replica::Transaction& transaction);
  bool IsStillIn(int era) const { return !stopped_ && era_ == era; }
  bool Holds(const replica::Condition& condition) const;
  replica::Record Read(const std::string& name) const;
  void Write(const std::vector<replica::Write>& writes);
  void Revoke(replica::LeaseId lease);
  void ExpireLeases();

  PretendTime& time_;
  Dice& dice_;
  async::Timer timer_{time_};
  bool stopped_ = false;
  int era_ = 0;  // Counts its starts.
  replica::Revision revision_ = 1;
  replica::Revision compacted_ = 0;
  std::map<std::string, std::pair<replica::Record, replica::LeaseId>> records_;
  std::map<replica::Revision, std::vector<replica::Record>> history_;
  std::map<replica::LeaseId, Lease> leases_;
  replica::LeaseId last_lease_ = 0;
  server::Subscribers changes_;
};

// A machine with a clock of its own, which may run fast, and a process that may stand still.
class Machine final : private async::Clock, public async::Executor {
 public:
  Machine(PretendTime& time, async::Duration ahead, int parts_in_a_million)
      : Executor(static_cast<const Clock&>(*this)),
        time_(time),
        ahead_(ahead),
        fast_(parts_in_a_million) {}
  ~Machine() override {
    while (Drain()) continue;
  }

  async::Time Now() const override {
    return time_.Now() + ahead_ + time_.Now().time_since_epoch() / 1'000'000 * fast_;
  }
  void Post(async::Job job) override { Defer(std::move(job)); }
  void Pause(async::Duration span) { resumes_ = time_.Now() + span; }
  bool is_paused() const { return time_.Now() < resumes_; }

 private:
  void OnSooner() override;

  PretendTime& time_;
  async::Duration ahead_;
  int fast_;
  async::Time resumes_ = async::Time::min();
  async::Timer timer_{time_};
};

// A replica's store, without the node.
struct PretendReplica final : server::Monitor {
  PretendReplica(async::Executor& executor, PretendEtcd& etcd, const PretendEtcd::Link& link,
                 const Identity& identity)
      : client(etcd.NewClient(executor, link)),
        cluster(executor, *client, *this, "replica", nullptr) {
    cluster.SetIdentities({identity});
  }
  ~PretendReplica() override { cluster.tasks.Close(Error(Reason::kUnavailable, "killed")); }

  std::unique_ptr<replica::Etcd> client;
  replica::Cluster cluster;
  replica::EtcdStore store{cluster};

 private:
  void CountHandshake(Side /*side*/, const Kem& /*kem*/, int /*attempts*/,
                      std::optional<async::Duration> /*latency*/) override {}
  void CountRefusal(Reason /*reason*/) override {}
  void SetOpenStreams(size_t /*count*/) override {}
  bool Logs(Level /*level*/) const override { return false; }
  void Write(Level /*level*/, const std::string& /*line*/) override {}
};

}  // namespace pqkx::simulation
