#pragma once

#include <condition_variable>
#include <filesystem>
#include <mutex>
#include <thread>

#include "server/store/database.h"
#include "server/store/local_store.h"
#include "server/store/state_folder.h"

namespace pqkx::server {

// The daemon's key store, with its folder, and the thread that writes there.
class Spool final : private Disk {
 public:
  // It cannot fail, since rotating keys must go on. Problems says what is wrong. It notes its store
  // in `state`, so as to miss it later, and keeps trying one that it cannot open. A replica gives
  // no `state`: the others have what its store holds, and may share the folder.
  Spool(async::Executor& executor, Monitor& monitor, std::filesystem::path folder,
        StateFolder* state, bool wanted);
  ~Spool() override { Join(); }

  // A store that opens late takes the place of the closed one, at the same address.
  LocalStore& store() { return *store_; }
  void set_on_opened(async::Job on_opened) { on_opened_ = std::move(on_opened); }

  // Where the keys are, or why they are only in memory.
  const std::string& description() const { return description_; }
  std::vector<std::string> Problems() const;

  // For a peer that has been removed. Says, once that is durable, whether the store still had it.
  void DropPeer(const std::string& peer, async::Callback<Result<bool>> done);

  // As the store's, and it stops trying to open that.
  void Close();

  // Ends the thread, once it has overwritten what is spent.
  void Join();

 private:
  // What the witness says of the store that was last written to.
  struct LastStore {
    std::string place;
    bool was_mounted;
  };

  std::optional<LastStore> ReadWitness() const;
  void WriteWitness();
  Status WhyNotOnDisk() const;
  void UseMemory(const Error& why);
  Status CheckNotAway(const std::optional<LastStore>& last, const Status& on_disk) const;
  Error Away(std::string_view why) const;
  Result<Contents> Open(const std::optional<LastStore>& last);
  void Start(Result<Contents> contents);
  void OpenLater(async::Duration pause);
  Result<Contents> OpenAgain();
  Status SetAside();
  Result<Contents> ReadDatabase();
  void DropRemovedPeers();
  void Write(std::shared_ptr<const Batch> batch, async::Callback<Status> done) override;
  void Work();

  async::Executor& executor_;
  Monitor& monitor_;
  const std::filesystem::path folder_;
  StateFolder* const state_;
  const std::filesystem::path witness_;
  std::string description_;
  std::string found_at_start_;
  std::string to_witness_;              // The thread's. Empty once the witness says so.
  std::unique_ptr<Database> database_;  // The thread's, once that runs.
  std::optional<LocalStore> store_;
  Status opened_;
  async::Timer opening_{executor_};
  async::Job on_opened_ = [] {};

  mutable std::mutex mutex_;
  std::condition_variable woken_;
  std::shared_ptr<const Batch> batch_;
  async::Callback<Status> done_;
  Status scrubbed_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace pqkx::server
