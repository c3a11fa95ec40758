#pragma once

#include "server/node/registry.h"

namespace pqkx::simulation {

// One daemon's registry, in memory, which fails on demand.
class FailingRegistry final : public server::Registry {
 public:
  // It outlasts the daemon.
  struct Disk {
    config::Records records;
    bool refuses_writes = false;
    bool hides_success = false;  // A change is made, and reported as a failure.
    std::string unreadable;      // If not empty, the records whose names start so.
  };

  FailingRegistry(async::Executor& executor, Disk& disk) : executor_(executor), disk_(disk) {
    Read();
  }

  void Commit(Plan plan, async::Callback<Status> done) override {
    executor_.Defer([this, plan = std::move(plan), done = std::move(done)] { done(Save(plan)); });
  }

  Status CheckRecord(const std::string& name) override {
    if (disk_.unreadable.empty() || !name.starts_with(disk_.unreadable)) return {};
    return Error(Reason::kInternal, name, " cannot be read");
  }

  // Follows a change of the disk.
  void Read() {
    config::RecordChanges changes;
    for (const auto& [name, text] : records()) changes[name];
    for (const auto& [name, text] : disk_.records) {
      if (CheckRecord(name)) changes[name] = text;
    }
    Adopt(std::move(changes));
  }

  void Close() { closed_ = true; }

 private:
  Status Save(const Plan& plan) {
    const Error failure(Reason::kInternal, "the disk has failed");
    if (closed_) return failure;
    const config::RecordChanges changes = PQKX_TRY(plan());
    if (changes.empty()) return {};
    if (disk_.refuses_writes) return failure;
    for (const auto& [name, text] : changes) {
      text ? void(disk_.records[name] = *text) : void(disk_.records.erase(name));
    }
    Read();
    return disk_.hides_success ? failure : Status();
  }

  async::Executor& executor_;
  Disk& disk_;
  bool closed_ = false;
};

}  // namespace pqkx::simulation
