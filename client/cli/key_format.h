#pragma once

#include <span>
#include <string>
#include <vector>

#include "follower/key_streams.h"

namespace pqkx::cli {

struct ShownKey {
  std::string_view peer;
  const follower::RotatingKey* key;
};

// How `key watch` writes keys, for a program that knows nothing of pqkx.
class KeyFormat {
 public:
  // json, raw, hex, base64 or psk.
  static Result<KeyFormat> Named(std::string_view name);

  // Lines to write for each key, with {peer}, {id}, {hex} and {base64} filled in.
  static Result<KeyFormat> FromTemplate(const std::vector<std::string>& lines);

  // A list holds any number of keys. The others hold one, and an empty file could pass for it.
  bool is_list() const { return kind_ == Kind::kList; }

  // Whether one change can be told from the next on standard output.
  bool is_line() const { return kind_ == Kind::kJson || kind_ == Kind::kLine; }

  // With no key it is empty, or in JSON has nulls.
  SecretBytes Text(std::span<const ShownKey> keys) const;

  // Whether `contents` has the shape that Text gives to keys of `length` bytes.
  bool Resembles(const SecretBytes& contents, size_t length) const;

 private:
  enum class Kind { kJson, kRaw, kLine, kList };
  enum class Field { kNone, kPeer, kId, kHex, kBase64 };
  struct Piece {
    std::string text;
    Field field = Field::kNone;  // Follows the text.
  };

  KeyFormat(Kind kind, std::vector<Piece> pieces) : kind_(kind), pieces_(std::move(pieces)) {}

  // Takes one key's lines off the front of `text`, if it starts with such.
  bool SkipOneKey(std::string_view& text, size_t length) const;

  Kind kind_;
  std::vector<Piece> pieces_;
};

}  // namespace pqkx::cli
