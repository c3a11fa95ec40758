#include "server/replica/outbox.h"

namespace pqkx::server::replica {

void Outbox::Add(const std::string& name, Plan plan) {
  plans_[name] = std::make_shared<Plan>(std::move(plan));
  changed_.Notify();
}

Transaction Outbox::Gather(Plans& taken) {
  constexpr size_t kRoom = kMostInATransaction - 8;
  Transaction all;
  for (const auto& [name, plan] : plans_) {
    if (std::max(all.conditions.size(), taken.size()) >= kRoom) break;
    taken.emplace(name, plan);
    const Transaction one = (*plan)();
    if (one.writes.empty()) continue;
    all.conditions.insert(all.conditions.end(), one.conditions.begin(), one.conditions.end());
    all.writes.insert(all.writes.end(), one.writes.begin(), one.writes.end());
  }
  return all;
}

Task<Status> Outbox::Run(std::function<bool()> may_send) {
  const std::function<bool()> due = [&] { return !plans_.empty() && may_send(); };
  for (;;) {
    co_await changed_.Until(due, async::kNever);
    Plans taken;
    Transaction all = Gather(taken);
    if (!all.writes.empty()) {
      // Another replica may make the same first write. This one is ours alone, and gives the watch
      // an event even if the rest are deletions.
      all.writes.insert(all.writes.begin(), ledger_.NewSyncWrite());
      const Result<Outcome> outcome = co_await ledger_.Commit(all);
      if (!outcome || !outcome->succeeded) {
        const Status synced = co_await ledger_.Sync();
        if (!outcome || !synced) co_await Sleep(executor_, std::chrono::milliseconds(500));
        continue;
      }
    }
    for (const auto& [name, plan] : taken) {
      if (plans_.at(name) == plan) plans_.erase(name);
    }
    changed_.Notify();
  }
}

}  // namespace pqkx::server::replica
