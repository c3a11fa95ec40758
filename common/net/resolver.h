// Looks names up as the system does, so that /etc/hosts and `pi.local` work.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "common/async/executor.h"
#include "pqkx/result.h"

namespace pqkx::net {

// getaddrinfo blocks and cannot be cancelled, so each lookup gets a thread. With Asio's single one,
// a slow name would hold up all the others. It must last as long as the process, as must
// `executor`, on whose thread it is used.
class Resolver {
 public:
  using Addresses = std::vector<std::string>;  // Numeric.

  explicit Resolver(async::Executor& executor) : executor_(executor) {}

  // `family` is AF_INET or AF_INET6. It joins a lookup that is under way, so a slow answer serves
  // whoever asks next. kNotFound means that there is no such address.
  void Find(const std::string& name, int family, async::Callback<Result<Addresses>> done);

  // What the latest successful lookup gave.
  Addresses LastAnswer(const std::string& name, int family) const;

 private:
  using Question = std::pair<std::string, int>;

  void StartLookups();
  void OnAnswer(const Question& question, const Result<Addresses>& answer);

  async::Executor& executor_;
  std::map<Question, std::vector<async::Callback<Result<Addresses>>>> asked_;
  std::deque<Question> waiting_;  // For a thread.
  size_t running_ = 0;
  std::map<Question, Addresses> answers_;
};

}  // namespace pqkx::net
