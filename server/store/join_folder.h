#pragma once

#include <deque>

#include "server/node/node.h"

namespace pqkx::server {

// A node's Registrar: it reads the operator's invitations, and keeps the peers that joined and the
// uses that they spent in the state folder. Applicants take turns, so no two get the last use or
// one name. Only the writing leaves the executor.
class JoinFolder {
 public:
  JoinFolder(Node& node, config::Paths paths);

  std::optional<std::string> Problem() const;

 private:
  struct Application {
    Applicant applicant;
    async::Callback<Status> done;
  };

  async::Handle Enqueue(Applicant applicant, async::Callback<Status> done);
  void ServeNext();
  Result<bool> Begin(const std::shared_ptr<Application>& application);
  Result<EnrolmentRecords> ReadRecords(const Applicant& applicant);
  Status Conclude(const Applicant& applicant, bool is_new, const Status& saved);

  Node& node_;
  const config::Paths paths_;
  std::deque<std::weak_ptr<Application>> waiting_;
  bool saving_ = false;
  Status unforeseen_;  // Why the last save failed, if a look at the disk would not have told.
  LogThrottle fault_log_;
};

}  // namespace pqkx::server
