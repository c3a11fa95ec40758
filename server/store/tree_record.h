// How a tree's record ends: with the subtrees from its next leaf up. They cover one range, and are
// the largest that fit it, so the range says where each one lies.
#pragma once

#include <bit>

#include "pqkx/key_tree.h"
#include "server/store/record.h"

namespace pqkx::server {

inline RecordWriter& WriteRestOfTree(RecordWriter& record, const KeyTree& tree) {
  uint32_t end = tree.next();
  tree.Expose(tree.next(), KeyTree::kLeaves, [&](KeyTree::Span span, ByteView top) {
    end = span.end();
    record.Secret(top);
  });
  return record.Number(tree.next()).Number(KeyTree::kLeaves - end);
}

inline KeyTree ReadRestOfTree(RecordReader& record, const KeyId& rotation) {
  constexpr size_t kNodeSize = 32;
  KeyTree tree(rotation, record.Number());
  const uint32_t end = KeyTree::kLeaves - record.Number();
  for (uint32_t first = tree.next(); first < end;) {
    const KeyTree::Span span{
        first, std::min<int>(std::countr_zero(first), std::bit_width(end - first) - 1)};
    tree.Restore(span, record.Take(kNodeSize));
    first = span.end();
  }
  return tree;
}

}  // namespace pqkx::server
