#include "server/node/registry.h"

namespace pqkx::server {

int Registry::UsesOf(const std::string& invitation) const {
  const auto found = uses_.find(invitation);
  return found == uses_.end() ? 0 : found->second;
}

RecordChanges Registry::NewsIn(RecordChanges changes) const {
  std::erase_if(changes, [this](const auto& change) {
    const auto held = records_.find(change.first);
    return held == records_.end() ? !change.second : held->second == change.second;
  });
  return changes;
}

RecordChanges Registry::Adopt(RecordChanges changes) {
  changes = NewsIn(std::move(changes));
  for (const auto& [name, text] : changes) {
    const int more = (text ? 1 : 0) - static_cast<int>(records_.erase(name));
    if (text) records_.emplace(name, *text);
    if (config::kJoined.Has(name)) joined_peers_ += more;
    if (config::kUses.Has(name) && name.ends_with(".used")) {
      uses_[config::kUses.Owner(name)] += more;
    }
  }
  for (const auto& [name, text] : changes) changes_.Tell(name);
  if (!changes.empty()) changes_.Tell("");
  return changes;
}

}  // namespace pqkx::server
