#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <utility>

#include "server/node/source.h"

namespace pqkx::server {

enum class Admitted {
  kYes,
  kByDisplacing,  // Another holder has lost its slot.
  kNo,            // The slots are full, and the source has its share.
};

// A limited number of slots. One source may take them all while nobody else wants one, but once
// they are full a newcomer displaces the oldest holder of the source that has most. So no source
// can lock another out, and there is no limit per address to tune. Not thread-safe.
template <typename Holder>
class FairSlots {
 public:
  using Ticket = uint64_t;
  struct Admission {
    Admitted outcome = Admitted::kYes;
    Ticket ticket = 0;
    Holder displaced{};
  };

  Admission Admit(const Source& source, Holder holder, size_t capacity) {
    Admission admission{.ticket = next_ticket_++};
    if (size_ >= capacity) {
      const auto most = std::ranges::max_element(
          sources_, {}, [](const auto& entry) { return entry.second.size(); });
      if (most == sources_.end() || most->second.size() <= HeldBy(source) + 1) {
        return {.outcome = Admitted::kNo};
      }
      admission.outcome = Admitted::kByDisplacing;
      admission.displaced = std::move(most->second.extract(most->second.begin()).mapped());
      --size_;
    }
    sources_[source].emplace(admission.ticket, std::move(holder));
    ++size_;
    return admission;
  }

  // Does nothing if the holder was displaced.
  void Release(const Source& source, Ticket ticket) {
    const auto found = sources_.find(source);
    if (found == sources_.end()) return;
    size_ -= found->second.erase(ticket);
    if (found->second.empty()) sources_.erase(found);
  }

  void ForEach(const auto& visit) const {
    for (const auto& [source, holders] : sources_) {
      for (const auto& [ticket, holder] : holders) visit(holder);
    }
  }

  size_t size() const { return size_; }

 private:
  size_t HeldBy(const Source& source) const {
    const auto found = sources_.find(source);
    return found == sources_.end() ? 0 : found->second.size();
  }

  std::map<Source, std::map<Ticket, Holder>> sources_;  // No inner map is empty.
  size_t size_ = 0;
  Ticket next_ticket_ = 0;
};

}  // namespace pqkx::server
