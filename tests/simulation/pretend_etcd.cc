#include "simulation/pretend_etcd.h"

#include <algorithm>

namespace pqkx::simulation {

using namespace std::chrono_literals;
using async::Task;
using replica::LeaseId;
using replica::Record;
using replica::Revision;

namespace {

bool IsPlanted(const std::optional<std::string>& part, const std::string& name) {
  return part && name.find(*part) != std::string::npos;
}

}  // namespace

void Machine::OnSooner() {
  const async::Duration wait = std::clamp(NextDue(), Now(), Now() + 1h) - Now();
  timer_.Set(std::max(time_.Now() + wait, resumes_), [this] {
    while (time_.Now() >= resumes_ && RunDue()) continue;
    OnSooner();
  });
}

class PretendEtcd::Client final : public replica::Etcd {
 public:
  Client(PretendEtcd& etcd, async::Executor& executor, const Link& link)
      : etcd_(etcd), executor_(executor), link_(link) {}

  Task<Result<replica::Outcome>> Run(const replica::Transaction& transaction) override {
    return Ask<Result<replica::Outcome>>(
        [&etcd = etcd_, transaction] { return etcd.Run(transaction); });
  }

  Task<Result<replica::Page>> List(const std::string& from, const std::string& end,
                                   Revision /*at*/) override {
    return Ask<Result<replica::Page>>([&etcd = etcd_, from, end] {
      replica::Page page{etcd.revision_};
      for (const auto& [name, entry] : etcd.records_) {
        if (name >= from && name < end) page.records.push_back(entry.first);
      }
      return page;
    });
  }

  Task<Result<bool>> HasAny(const std::string& from, const std::string& end, Revision at) override {
    return Ask<Result<bool>>([&etcd = etcd_, from, end, at]() -> Result<bool> {
      if (etcd.confines_users && !from.starts_with("pqkx/")) return Denied();
      if (at != 0 && at < etcd.compacted_) return Error(Reason::kAborted, "compacted");
      const auto next = etcd.records_.lower_bound(from);
      return next != etcd.records_.end() && (end.front() == '\0' || next->first < end);
    });
  }

  Task<Result<size_t>> Count(const std::string& from, const std::string& end) override {
    return Ask<Result<size_t>>([&records = etcd_.records_, from, end]() -> Result<size_t> {
      return static_cast<size_t>(
          std::distance(records.lower_bound(from), records.lower_bound(end)));
    });
  }

  Task<Status> Compact(Revision first_kept) override {
    return Ask<Status>([&etcd = etcd_, first_kept]() -> Status {
      if (etcd.confines_users) return Denied();
      if (first_kept <= etcd.compacted_) return Error(Reason::kAborted, "compacted");
      etcd.compacted_ = first_kept;
      return {};
    });
  }

  async::Handle Watch(const std::string& from, const std::string& end, Revision first,
                      async::Callback<Result<std::vector<Record>>> tell) override {
    struct Watcher {
      explicit Watcher(async::Executor& executor) : timer(executor) {}
      async::Timer timer;
      async::Handle following;
      Revision next = 0;
      bool broken = false;  // It never says so.
    };
    const auto watcher = std::make_shared<Watcher>(executor_);
    watcher->next = first;
    const auto deliver = [this, from, end, tell = std::move(tell), &watcher = *watcher,
                          era = etcd_.era_] {
      watcher.broken |= link_.cut || !etcd_.IsStillIn(era);
      if (watcher.broken) return;
      watcher.broken = watcher.next < etcd_.compacted_;
      if (watcher.broken) return tell(Error(Reason::kAborted, "compacted"));
      std::vector<Record> changes;
      for (auto at = etcd_.history_.lower_bound(watcher.next); at != etcd_.history_.end(); ++at) {
        watcher.next = at->first + 1;
        std::ranges::copy_if(at->second, std::back_inserter(changes), [&](const Record& record) {
          return record.name >= from && record.name < end;
        });
      }
      if (!changes.empty()) tell(std::move(changes));
    };
    const auto soon = [this, deliver, &timer = watcher->timer](const std::string& /*name*/) {
      if (!timer.is_set()) timer.Set(executor_.Now() + Delay(etcd_, link_), deliver);
    };
    watcher->following = etcd_.changes_.Add(soon);
    soon("");
    return watcher;
  }

  Task<Result<LeaseId>> Grant(std::chrono::seconds time) override {
    return Ask<Result<LeaseId>>([&etcd = etcd_, time] {
      etcd.leases_[++etcd.last_lease_] = {time, etcd.time_.Now() + time};
      return etcd.last_lease_;
    });
  }

  Task<Status> Renew(LeaseId id) override {
    return Ask<Status>([&etcd = etcd_, id]() -> Status {
      const auto lease = etcd.leases_.find(id);
      if (lease == etcd.leases_.end()) return Error(Reason::kNotFound, "no such lease");
      lease->second.ends = etcd.time_.Now() + lease->second.lasts;
      return {};
    });
  }

  Task<Status> Revoke(LeaseId lease) override {
    return Ask<Status>([&etcd = etcd_, lease] {
      etcd.Revoke(lease);
      return Status();
    });
  }

  Task<Result<replica::EtcdInfo>> Describe() override {
    return Ask<Result<replica::EtcdInfo>>([&etcd = etcd_]() -> Result<replica::EtcdInfo> {
      if (etcd.confines_users) return Denied();
      return etcd.info;
    });
  }
  std::string endpoint() const override { return "pretend"; }

 private:
  static Error Denied() { return Error(Reason::kPermissionDenied, "permission denied"); }

  static async::Duration Delay(PretendEtcd& etcd, const Link& link) {
    return link.longest_delay == 0s ? 0s : etcd.dice_.UpTo(link.longest_delay);
  }

  template <typename T>
  Task<T> Ask(std::function<T()> serve) {
    struct Call {
      explicit Call(async::Executor& executor) : wakeup(executor) {}
      async::Wakeup wakeup;
      std::optional<T> reply;
    };
    const auto call = std::make_shared<Call>(executor_);
    const bool late = link_.cut || etcd_.dice_.Percent(link_.loss_percent);
    etcd_.time_.After(
        late ? etcd_.dice_.UpTo(2min) : Delay(etcd_, link_),
        [&etcd = etcd_, &link = link_, serve, weak = std::weak_ptr(call), era = etcd_.era_] {
          if (link.cut || !etcd.IsStillIn(era)) return;
          T reply = serve();
          if (etcd.dice_.Percent(link.loss_percent)) return;
          etcd.time_.After(Delay(etcd, link), [weak, reply] {
            if (const auto call = weak.lock()) {
              call->reply.emplace(reply);
              call->wakeup.Notify();
            }
          });
        });
    co_await call->wakeup.Until(executor_.Now() + 1500ms);
    if (call->reply) co_return *std::move(call->reply);
    co_return Error(Reason::kUnavailable, "timed out");
  }

  PretendEtcd& etcd_;
  async::Executor& executor_;
  const Link& link_;
};

std::unique_ptr<replica::Etcd> PretendEtcd::NewClient(async::Executor& executor, const Link& link) {
  return std::make_unique<Client>(*this, executor, link);
}

void PretendEtcd::StretchLeases() {
  for (auto& [id, lease] : leases_) lease.ends = time_.Now() + lease.lasts;
}

size_t PretendEtcd::Count(std::string_view part) const {
  return std::ranges::count_if(
      records_, [&](const auto& entry) { return entry.first.find(part) != std::string::npos; });
}

size_t PretendEtcd::LeasesThatNeverEnd() const {
  return std::ranges::count_if(
      leases_, [](const auto& entry) { return entry.second.lasts > std::chrono::years(10); });
}

std::string PretendEtcd::ValueOf(std::string_view part) const {
  for (const auto& [name, entry] : records_) {
    if (name.find(part) != std::string::npos) return entry.first.value;
  }
  return "";
}

void PretendEtcd::Stop() {
  stopped_ = true;
  timer_.Cancel();
}

void PretendEtcd::Start() {
  stopped_ = false;
  ++era_;
  StretchLeases();
  ExpireLeases();
}

void PretendEtcd::Replace(Data data, bool bump_revision) {
  compacted_ = revision_ = bump_revision ? revision_ + 1000 : data.revision;
  records_ = std::move(data.records);
  leases_ = std::move(data.leases);
  history_.clear();
}

Result<replica::Outcome> PretendEtcd::Run(const replica::Transaction& transaction) {
  if (std::max({transaction.conditions.size(), transaction.writes.size(),
                transaction.reads.size()}) > replica::kMostInATransaction) {
    return Error(Reason::kInvalidArgument, "too many operations");
  }
  replica::Outcome outcome{
      std::ranges::all_of(transaction.conditions, std::bind_front(&PretendEtcd::Holds, this))};
  if (outcome.succeeded && !transaction.writes.empty()) {
    for (const replica::Write& write : transaction.writes) {
      if (write.lease > 0 && !leases_.contains(write.lease)) {
        return Error(Reason::kNotFound, "no such lease");
      }
    }
    Write(transaction.writes);
  } else {
    for (const std::string& name : transaction.reads) outcome.records.push_back(Read(name));
  }
  outcome.revision = revision_;
  return outcome;
}

bool PretendEtcd::Holds(const replica::Condition& condition) const {
  using Kind = replica::Condition::Kind;
  if (IsPlanted(ignores_conditions_on, condition.name)) return true;
  const Record record = Read(condition.name);
  if (condition.kind == Kind::kCreatedAt) return record.created == condition.value;
  if (condition.kind == Kind::kModifiedAt) return record.modified == condition.value;
  return (condition.kind == Kind::kModifiedBefore ? record.modified : record.version) <
         condition.value;
}

Record PretendEtcd::Read(const std::string& name) const {
  const auto found = records_.find(name);
  return found == records_.end() ? Record{name} : found->second.first;
}

void PretendEtcd::Write(const std::vector<replica::Write>& writes) {
  const Revision next = revision_ + 1;
  for (const auto& [name, value, lease] : writes) {
    if (IsPlanted(drops_writes_to, name)) continue;
    const Record old = Read(name);
    if (!value && records_.erase(name) > 0)
      history_[next].push_back({.name = name, .modified = next});
    if (!value) continue;
    const Record record{
        name, *value,          old.exists() ? old.created : next,
        next, old.version + 1, lease == replica::Write::kSameLease ? old.lease : lease};
    records_[name] = {history_[next].emplace_back(record), record.lease};
  }
  if (!history_.contains(next)) return;
  revision_ = next;
  changes_.Tell("");
}

void PretendEtcd::Revoke(LeaseId lease) {
  std::vector<replica::Write> deletions;
  for (const auto& [name, entry] : records_) {
    if (entry.second == lease) deletions.push_back({name});
  }
  leases_.erase(lease);
  Write(deletions);
}

void PretendEtcd::ExpireLeases() {
  for (const auto& [id, lease] : std::map(leases_)) {
    if (lease.ends <= time_.Now()) Revoke(id);
  }
  timer_.Set(time_.Now() + 500ms, [this] { ExpireLeases(); });
}

}  // namespace pqkx::simulation
