#pragma once

#include "server/replica/ledger.h"

namespace pqkx::server::replica {

// Changes that must reach etcd in the end, however long it is away. Many go in one transaction.
class Outbox {
 public:
  // Works out the change from the ledger as it is then, with no writes if none is needed any more.
  // It has a few conditions at most, and writes only the record that it is filed under.
  using Plan = std::function<Transaction()>;

  Outbox(async::Executor& executor, Ledger& ledger) : executor_(executor), ledger_(ledger) {}

  // Replaces any other plan for that record.
  void Add(const std::string& name, Plan plan);

  bool empty() const { return plans_.empty(); }

  // Never returns. It sends only while `may_send` holds; notify `changed` when that may have.
  Task<Status> Run(std::function<bool()> may_send);
  Signal& changed() { return changed_; }

 private:
  using Plans = std::map<std::string, std::shared_ptr<Plan>>;

  Transaction Gather(Plans& taken);

  async::Executor& executor_;
  Ledger& ledger_;
  Plans plans_;
  Signal changed_{executor_};
};

}  // namespace pqkx::server::replica
