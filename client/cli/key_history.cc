#include "cli/key_history.h"

#include <algorithm>

namespace pqkx::cli {

void KeyHistory::Follow(const follower::RotatingKey& key, async::Time now) {
  if (entries_.empty() || entries_.front().key.id != key.id) {
    async::Time from = now;
    if (!entries_.empty()) {
      Entry& replaced = entries_.front();
      from = std::min(now + timing_.delay, replaced.until);
      replaced.until = std::min(replaced.until, from + timing_.overlap);
    }
    entries_.push_front({{key.id, key.secret.Clone(), key.expires, key.run}, from, key.expires});
  }
  Entry& newest = entries_.front();
  newest.until = newest.key.expires = key.expires;
  std::erase_if(entries_, [now](const Entry& entry) { return entry.until <= now; });
}

std::vector<const follower::RotatingKey*> KeyHistory::Shown(async::Time now) const {
  std::vector<const follower::RotatingKey*> keys;
  for (const Entry& entry : entries_) {
    if (entry.from <= now) keys.push_back(&entry.key);
  }
  return keys;
}

async::Time KeyHistory::NextChange(async::Time now) const {
  async::Time next = async::kNever;
  for (const Entry& entry : entries_) {
    next = std::min(next, entry.from > now ? entry.from : entry.until);
  }
  return next;
}

}  // namespace pqkx::cli
