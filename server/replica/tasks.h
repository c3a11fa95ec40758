// What lets many coroutines share one executor.
#pragma once

#include <list>

#include "common/async/task.h"
#include "pqkx/result.h"

namespace pqkx::server::replica {

// Owns coroutines that nobody awaits.
class Tasks {
 public:
  explicit Tasks(async::Executor& executor) : reaper_(executor) {}

  // `done` runs exactly once, perhaps before this returns.
  template <typename T>
  void Start(async::Task<T> task, std::type_identity_t<async::Callback<T>> done = [](const T&) {}) {
    if (closed_) return done(*closed_);
    const auto entry = running_.emplace(running_.end());
    entry->done = std::make_shared<async::Callback<T>>(std::move(done));
    auto& kept = *std::static_pointer_cast<async::Callback<T>>(entry->done);
    entry->abort = [&kept](const Error& why) { kept(why); };
    entry->task.emplace(Run(std::move(task), kept, entry)).Start();
  }

  // Ends them all with this error, as it will any later one. None of them may call it.
  void Close(const Error& why) {
    closed_ = why;
    std::list<Entry> ended = std::exchange(running_, {});
    for (Entry& entry : ended) entry.task.reset();
    for (const Entry& entry : ended) entry.abort(why);
  }

 private:
  struct Entry {
    async::Handle done;
    async::Callback<const Error&> abort;
    std::optional<async::Task<bool>> task;
  };

  template <typename T>
  async::Task<bool> Run(async::Task<T> task, const async::Callback<T>& done,
                        std::list<Entry>::iterator entry) {
    T outcome = co_await task;
    finished_.splice(finished_.end(), running_, entry);
    reaper_.Set(async::Time::min(), [this] { finished_.clear(); });
    done(std::move(outcome));
    co_return true;
  }

  std::list<Entry> running_;
  std::list<Entry> finished_;
  async::Timer reaper_;
  std::optional<Error> closed_;
};

// Any number of coroutines can wait on it.
class Signal {
 public:
  explicit Signal(async::Executor& executor) : executor_(executor) {}

  // Asks `holds` after each Notify. False if the deadline came first.
  async::Task<bool> Until(const std::function<bool()>& holds, async::Time deadline) {
    if (holds()) co_return true;
    async::Wakeup wakeup(executor_);
    const auto sleeper = sleepers_.insert(sleepers_.end(), &wakeup);
    const async::Handle leave = async::OnDrop([this, sleeper] { sleepers_.erase(sleeper); });
    while (!holds()) {
      if (executor_.Now() >= deadline) co_return false;
      co_await wakeup.Until(deadline);
    }
    co_return true;
  }

  void Notify() const {
    for (async::Wakeup* sleeper : sleepers_) sleeper->Notify();
  }

 private:
  async::Executor& executor_;
  std::list<async::Wakeup*> sleepers_;
};

inline async::Task<bool> Sleep(async::Executor& executor, async::Duration time) {
  async::Wakeup wakeup(executor);
  co_await wakeup.Until(executor.Now() + time);
  co_return true;
}

}  // namespace pqkx::server::replica
