#include "server/etcd/wire.h"

namespace pqkx::server {
namespace {

void AddCondition(const replica::Condition& condition, etcdpb::TxnRequest::Compare& compare) {
  using Kind = replica::Condition::Kind;
  enum { kEqual = 0, kLess = 2 };
  enum { kVersion = 0, kCreate = 1, kMod = 2 };
  const bool less =
      condition.kind == Kind::kModifiedBefore || condition.kind == Kind::kVersionBelow;
  compare.set_key(condition.name);
  compare.set_result(less ? kLess : kEqual);
  if (condition.kind == Kind::kVersionBelow) {
    compare.set_target(kVersion);
    compare.set_version(condition.value);
  } else if (condition.kind == Kind::kCreatedAt) {
    compare.set_target(kCreate);
    compare.set_create_revision(condition.value);
  } else {
    compare.set_target(kMod);
    compare.set_mod_revision(condition.value);
  }
}

replica::Record TakeRecord(etcdpb::KeyValue& kv) {
  return {std::move(*kv.mutable_key()), std::move(*kv.mutable_value()), kv.create_revision(),
          kv.mod_revision(), kv.version()};
}

}  // namespace

etcdpb::TxnRequest ToProto(const replica::Transaction& transaction) {
  etcdpb::TxnRequest request;
  for (const auto& condition : transaction.conditions)
    AddCondition(condition, *request.add_compare());
  for (const replica::Write& write : transaction.writes) {
    etcdpb::TxnRequest::Operation& operation = *request.add_success();
    if (!write.value) {
      operation.mutable_erase()->set_key(write.name);
      continue;
    }
    operation.mutable_put()->set_key(write.name);
    operation.mutable_put()->set_value(*write.value);
    write.lease == replica::Write::kSameLease ? operation.mutable_put()->set_ignore_lease(true)
                                              : operation.mutable_put()->set_lease(write.lease);
  }
  for (const std::string& name : transaction.reads) {
    if (transaction.writes.empty()) request.add_success()->mutable_range()->set_key(name);
    if (!transaction.conditions.empty()) request.add_failure()->mutable_range()->set_key(name);
  }
  return request;
}

Result<replica::Outcome> FromProto(etcdpb::TxnResponse& response,
                                   const replica::Transaction& sent) {
  replica::Outcome outcome{response.succeeded(), response.header().revision()};
  if (outcome.succeeded && !sent.writes.empty()) return outcome;
  if (response.responses().size() != std::ssize(sent.reads)) {
    return Error(Reason::kUnavailable, "etcd's reply does not match the request");
  }
  for (int i = 0; const std::string& name : sent.reads) {
    etcdpb::RangeResponse& range = *response.mutable_responses(i++)->mutable_range();
    outcome.records.push_back(range.kvs().empty() ? replica::Record{name}
                                                  : TakeRecord(*range.mutable_kvs(0)));
  }
  return outcome;
}

replica::Page FromProto(etcdpb::RangeResponse& response) {
  replica::Page page{.revision = response.header().revision(), .more = response.more()};
  for (etcdpb::KeyValue& kv : *response.mutable_kvs()) page.records.push_back(TakeRecord(kv));
  return page;
}

Result<std::vector<replica::Record>> FromProto(etcdpb::WatchResponse& response) {
  if (response.compact_revision() != 0) return Error(Reason::kAborted, "that history is gone");
  if (response.canceled()) return Error(Reason::kUnavailable, "etcd has cancelled the watch");
  std::vector<replica::Record> changes;
  for (etcdpb::WatchResponse::Event& event : *response.mutable_events()) {
    changes.push_back(TakeRecord(*event.mutable_kv()));
    if (event.deleted()) changes.back().created = 0;
  }
  return changes;
}

}  // namespace pqkx::server
