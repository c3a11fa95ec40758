#pragma once

#include <vector>

#include "common/async/executor.h"

namespace pqkx::server {

// Those who want to hear that something with a name has changed.
class Subscribers {
 public:
  using Listener = async::Callback<const std::string&>;

  [[nodiscard]] async::Handle Add(Listener listener) {
    if (listeners_.size() == listeners_.capacity()) {
      std::erase_if(listeners_, [](const auto& weak) { return weak.expired(); });
    }
    const auto kept = std::make_shared<Listener>(std::move(listener));
    listeners_.push_back(kept);
    return kept;
  }

  // A listener may drop any handle, but not add one.
  void Tell(const std::string& name) const {
    for (const auto& weak : listeners_) {
      if (const auto listener = weak.lock()) (*listener)(name);
    }
  }

 private:
  std::vector<std::weak_ptr<Listener>> listeners_;
};

}  // namespace pqkx::server
