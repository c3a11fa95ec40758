// What a store records of a pair's open trees (docs/protocol.md, "Trees that stay open"), and how
// that changes. A change names its trees, so it is safe to repeat, and safe if it was planned from
// a record that another replica has changed since.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "common/async/clock.h"
#include "pqkx/key_tree.h"
#include "pqkx/open_trees.h"

namespace pqkx::server {

static_assert(kLeavesInATree == KeyTree::kLeaves);

// An ended tree stays this much longer than its claim window, since one of its maker's replicas may
// hear of the end a few seconds late.
inline constexpr std::chrono::seconds kEndMargin{10};

inline TreeName NameOfTree(const KeyId& rotation) {
  TreeName name;
  std::copy_n(rotation.bytes.begin(), name.size(), name.begin());
  return name;
}

inline KeyId RotationOfTree(const TreeName& name) {
  KeyId rotation;
  std::ranges::copy(name, rotation.bytes.begin());
  return rotation;
}

// One of this host's trees, which it makes keys from.
struct OwnTree {
  enum class State : uint8_t {
    kPlanted,  // The peer has not yet said that it holds it.
    kInUse,
    kGivenUp,  // For good. The store has wiped its leaves.
  };

  bool operator==(const OwnTree&) const = default;

  TreeName name;
  std::chrono::seconds claim_window{};
  State state = State::kPlanted;
  uint32_t reserved = 0;  // No key has been made from a leaf with this index, or a higher one.
};

struct NewTree {
  TreeRoot root;
  std::chrono::seconds claim_window;
};

struct GiveUp {
  TreeName tree;

  // The maker has wiped the leaves from `used` up to `reserved`. That counts only if no others
  // have been reserved since.
  uint32_t used = 0;
  uint32_t reserved = 0;
};

// Its parts take effect together, in this order.
struct TreeChange {
  bool empty() const {
    return !plant && !use && give_up.empty() && forget.empty() && end.empty() && !hold && !ends_at;
  }

  // This host's trees.
  std::optional<NewTree> plant;
  std::optional<TreeName> use;   // Unless it has been given up.
  std::vector<GiveUp> give_up;   // An unknown tree is recorded, with every leaf counted as used.
  std::vector<TreeName> forget;  // Only those that have been given up.

  // The peer's. An ended tree loses its leaves from `used` up, and expires its claim window and
  // kEndMargin from now. The store leaves `hold` out, which is no error, at a limit or if it has
  // any tree of the peer's with the same first 4 bytes.
  std::vector<TreeEnd> end;
  std::optional<NewTree> hold;

  std::optional<async::Time> ends_at;
};

struct PairTrees {
  const OwnTree* Own(const TreeName& name) const {
    const auto found = std::ranges::find(own, name, &OwnTree::name);
    return found == own.end() ? nullptr : &*found;
  }

  // The record after `change`. Every store calls this, and then keeps the secrets to match.
  void Apply(const TreeChange& change);

  bool operator==(const PairTrees&) const = default;

  std::vector<OwnTree> own;    // Oldest first.
  std::vector<TreeName> held;  // The peer's that are open, oldest first.

  // While the peer is suspended, when the node is to end them all. The store only remembers it,
  // and like an expiry never lets it come early.
  async::Time ends_at = async::kNever;
};

// The next leaves of an own tree, for one maker alone.
struct LeafBlock {
  KeyTree leaves;  // Those from `first` up to `end`, and no others.
  uint32_t first;
  uint32_t end;
};

}  // namespace pqkx::server
