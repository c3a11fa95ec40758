// A replica on the real etcd, with its snapshot in the state folder.
#include <sys/utsname.h>

#include "common/config/record_files.h"
#include "pqkx/config/files.h"
#include "server/etcd/etcd_client.h"
#include "server/replica/replica.h"
#include "server/store/journal_file.h"
#include "server/system/replication.h"

namespace pqkx::server {
namespace {

std::string MachineName() {
  utsname machine{};
  uname(&machine);
  return machine.nodename;
}

class EtcdReplication final : public Replication {
 public:
  EtcdReplication(async::Executor& executor, Workers& workers, Monitor& monitor,
                  config::Paths paths, std::unique_ptr<replica::Etcd> etcd, std::string name,
                  OwnStore* own_store)
      : monitor_(monitor),
        paths_(std::move(paths)),
        snapshot_(executor, workers, monitor, paths_.snapshot()),
        replica_(
            executor, std::move(etcd), monitor, std::move(name), snapshot_,
            [this] { return ReadFolders(); }, own_store) {}

  const Status& folders_read() const { return folders_read_; }

  KeyStore& store() override { return replica_.store(); }
  Replicas& replicas() override { return replica_.replicas(); }
  Registry& registry() override { return replica_.registry(); }

  void Serve(Node& node, config::FileFollower& follower, async::Job on_state_lost) override {
    replica_.Serve(node);
    following_ = cluster_.changes().Add([this](const auto& /*gone*/) {
      MarkKeysInEtcd();
      RetireFolders();
    });
    const auto take = [this, on_state_lost](const auto& /*file*/, const auto& text) {
      if (!text && text.error().reason() == Reason::kNotFound) {
        snapshot_.Rewrite();
        MarkKeysInEtcd();
        on_state_lost();
      }
      return Status();
    };
    follower.Follow(
        {.path = paths_.replica(),
         .wants = [own = paths_.snapshot().filename()](auto& name) { return name == own; },
         .take = take,
         .waits_for_editors = true},
        node.Now());
  }

  void SetIdentities(const std::vector<Identity>& identities) override {
    cluster_.SetIdentities(identities);
  }
  void AwaitStart(async::Callback<Status> done) override {
    cluster_.tasks.Start(cluster_.AwaitStart(), std::move(done));
  }
  void Flush(async::Callback<Status> done) override {
    cluster_.tasks.Start(cluster_.Flush(), std::move(done));
  }
  void Restore(async::Callback<Result<bool>> done) override {
    replica_.registry().Restore(std::move(done));
  }
  void Leave(async::Job done) override {
    if (cluster_.serving() && cluster_.members().size() == 1 && !cluster_.AnyIsCarrying() &&
        replica_.store().IsEmpty()) {
      (void)config::RemoveFile(MarkOfKeysInEtcd(paths_));  // If it stays, it only asks for care.
    }
    cluster_.Leave(Error(Reason::kUnavailable, "pqkxd is stopping"), std::move(done));
    snapshot_.Close();
  }

  void Describe(client::DaemonStatus& status) const override {
    cluster_.Describe(status);
    replica_.store().AddProblems(status.problems);
    if (const Status& saved = snapshot_.last_outcome(); !saved) {
      status.problems.push_back("this replica cannot keep its snapshot of the registry: " +
                                saved.error().message());
    }
  }

 private:
  replica::EtcdRegistry::Unshared ReadFolders() {
    const bool is_a_copy = config::MayExist(paths_.replica());
    Result<Records> records = config::LoadFolderRecords(paths_);
    if (!records && !is_a_copy) folders_read_ = records.error();
    if (!records) return {};
    // An earlier release kept the invitations of the other replicas apart.
    if (auto others = config::LoadFolderRecords({paths_.replica()})) records->merge(*others);
    return {*std::move(records), is_a_copy};
  }

  // A state folder that takes no writes is reported for the snapshot.
  void MarkKeysInEtcd() {
    const std::filesystem::path mark = MarkOfKeysInEtcd(paths_);
    if (!cluster_.serving() || config::MayExist(mark) || !config::MakeFolder(paths_.state()))
      return;
    (void)config::WriteFile(mark, {}, {.replace = true});
  }

  // Once the snapshot has what they had, nobody must take them for the registry. A replica of an
  // earlier release may share them, and still needs them.
  void RetireFolders() {
    if (!cluster_.serving() || cluster_.HasEarlierRelease() || !config::MayExist(paths_.snapshot()))
      return;
    for (const std::filesystem::path& folder :
         {paths_.joined_peers(), paths_.invitation_uses(), config::RecordJournal(paths_)}) {
      if (!config::MayExist(folder)) continue;
      const auto aside = paths_.replica() / ("imported-" + folder.filename().string());
      std::error_code rename_will_tell;
      std::filesystem::remove_all(aside, rename_will_tell);
      const Status moved = config::RenameFile(folder, aside);
      if (!moved) monitor_.Log(Monitor::Level::kWarning, moved.error().message());
    }
  }

  Monitor& monitor_;
  const config::Paths paths_;
  Status folders_read_;
  JournalFile snapshot_;
  replica::Replica replica_;
  replica::Cluster& cluster_ = replica_.cluster();
  async::Handle following_;
};

}  // namespace

Result<std::unique_ptr<Replication>> OpenReplica(Loop& loop, Workers& workers, Monitor& monitor,
                                                 const config::Paths& paths,
                                                 const config::EtcdUrls& etcd,
                                                 const std::string& address, OwnStore* own_store) {
  auto client = PQKX_TRY(NewEtcdClient(loop, etcd, paths.etcd_credentials()));
  auto opened = std::make_unique<EtcdReplication>(
      loop, workers, monitor, paths, std::move(client),
      MachineName() + " " + (address.empty() ? paths.socket.string() : address), own_store);
  if (const Status& read = opened->folders_read(); !read) {
    return Error(read.error().reason(), "cannot import this hub: ", read.error().message());
  }
  return opened;
}

}  // namespace pqkx::server
