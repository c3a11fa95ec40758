#include "cli/key_format.h"

#include <algorithm>
#include <map>

#include "cli/key.h"
#include "output/base64.h"
#include "output/secret_writer.h"
#include "pqkx/text.h"

namespace pqkx::cli {

Result<KeyFormat> KeyFormat::Named(std::string_view name) {
  const std::string lower = ToLower(name);
  if (lower == "json") return KeyFormat(Kind::kJson, {});
  if (lower == "raw") return KeyFormat(Kind::kRaw, {});
  if (lower == "hex") return KeyFormat(Kind::kLine, {{"", Field::kHex}, {"\n"}});
  if (lower == "base64") return KeyFormat(Kind::kLine, {{"", Field::kBase64}, {"\n"}});
  if (lower == "psk") return FromTemplate({"{id}:{hex}"});
  return Error(Reason::kInvalidArgument, "expected json, raw, hex, base64 or psk, not ",
               Quoted(name));
}

Result<KeyFormat> KeyFormat::FromTemplate(const std::vector<std::string>& lines) {
  const std::map<std::string_view, Field> fields = {{"{peer}", Field::kPeer},
                                                    {"{id}", Field::kId},
                                                    {"{hex}", Field::kHex},
                                                    {"{base64}", Field::kBase64}};
  std::string text;
  for (const std::string& line : lines) text += line + "\n";

  // Only a word in braces is a field, since other programs' files have braces of their own.
  std::vector<Piece> pieces(1);
  bool has_key = false;
  for (std::string_view rest = text; !rest.empty();) {
    const auto end = std::find_if_not(rest.begin() + 1, rest.end(),
                                      [](unsigned char c) { return std::isalnum(c) != 0; });
    const std::string_view word = rest.substr(0, end - rest.begin() + 1);
    if (word.size() <= 2 || !word.starts_with('{') || !word.ends_with('}')) {
      pieces.back().text += rest.front();
      rest.remove_prefix(1);
      continue;
    }
    if (!fields.contains(word)) {
      return Error(Reason::kInvalidArgument, "expected {hex}, {base64}, {id} or {peer}, not ",
                   Quoted(word));
    }
    const Field field = pieces.back().field = fields.at(word);
    has_key |= field == Field::kHex || field == Field::kBase64;
    pieces.emplace_back();
    rest.remove_prefix(word.size());
  }
  if (!has_key) return Error(Reason::kInvalidArgument, "put {hex} or {base64} where the key goes");
  return KeyFormat(Kind::kList, std::move(pieces));
}

SecretBytes KeyFormat::Text(std::span<const ShownKey> keys) const {
  output::SecretWriter text;
  if (keys.empty() && kind_ == Kind::kJson) text << "{\"id\":null,\"secret\":null}\n";
  for (const auto& [peer, key] : keys) {
    if (kind_ == Kind::kJson) {
      text << KeyJsonLine(key->id, key->secret, key->expires - async::BootClock::Now());
    }
    if (kind_ == Kind::kRaw) text << key->secret;
    for (const auto& [before, field] : pieces_) {
      text << before;
      if (field == Field::kPeer) text << peer;
      if (field == Field::kId) text << key->id;
      if (field == Field::kHex) text << SecretToHex(key->secret.Expose());
      if (field == Field::kBase64) text << output::SecretToBase64(key->secret.Expose());
    }
    if (!is_list()) break;
  }
  return text.Finish();
}

bool KeyFormat::Resembles(const SecretBytes& contents, size_t length) const {
  std::string_view rest = AsText(contents.Expose());
  if (kind_ == Kind::kJson) return rest.starts_with(R"({"id":)");
  if (kind_ == Kind::kRaw) return rest.size() == length;
  do {
    if (!SkipOneKey(rest, length)) return false;
  } while (is_list() && !rest.empty());
  return rest.empty();
}

// Of a field it asks only what is true of every key's text: that no byte is a space or below one.
bool KeyFormat::SkipOneKey(std::string_view& text, size_t length) const {
  const auto width = [length](Field field, size_t name) -> size_t {
    if (field == Field::kPeer) return name;
    if (field == Field::kId) return 2 * KeyId().bytes.size();
    if (field == Field::kHex) return 2 * length;
    return field == Field::kBase64 ? (length + 2) / 3 * 4 : 0;
  };

  // Only the peer's name varies in width, so the end of the key's last line gives that.
  size_t end = 0;
  size_t fixed = 0;
  size_t names = 0;
  for (const auto& [before, field] : pieces_) {
    for (auto lines = std::ranges::count(before, '\n'); lines > 0; --lines) {
      end = text.find('\n', end);
      if (end++ == std::string_view::npos) return false;
    }
    fixed += before.size() + width(field, 0);
    names += field == Field::kPeer ? 1 : 0;
  }
  if (end < fixed + names) return false;
  const size_t name = names == 0 ? 0 : (end - fixed) / names;

  for (const auto& [before, field] : pieces_) {
    if (!text.starts_with(before)) return false;
    const std::string_view value = text.substr(before.size(), width(field, name));
    if (std::ranges::any_of(value, [](unsigned char byte) { return byte <= ' '; })) return false;
    text.remove_prefix(before.size() + value.size());
  }
  return true;
}

}  // namespace pqkx::cli
