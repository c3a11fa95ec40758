#include "common/config/accounts.h"

#include <grp.h>
#include <pwd.h>

#include <charconv>
#include <vector>

#include "common/config/typed_text.h"
#include "pqkx/text.h"

namespace pqkx::config {
namespace {

constexpr size_t kLargestAccountEntry = 1 << 20;  // A group's entry lists its members.

template <typename Entry>
Result<uint32_t> FindAccount(std::string_view kind, std::string_view text,
                             int (*find)(const char*, Entry*, char*, size_t, Entry**),
                             uint32_t Entry::* id) {
  const std::string name(Trimmed(text));
  const char* const end = name.data() + name.size();
  uint32_t number = 0;
  const auto parsed = std::from_chars(name.data(), end, number);
  if (parsed.ec == std::errc() && parsed.ptr == end && number != UINT32_MAX) return number;

  Entry entry{};
  Entry* found = nullptr;
  std::vector<char> strings(kLargestAccountEntry);
  if (name.find('\0') == std::string::npos) {
    find(name.c_str(), &entry, strings.data(), strings.size(), &found);
  }
  if (found != nullptr) return entry.*id;
  return Error(Reason::kInvalidArgument, "this host has no ", kind, " named ", Quoted(name),
               "; add it, or give its number");
}

}  // namespace

Result<uint32_t> ParseUser(std::string_view text) {
  return FindAccount("user", text, getpwnam_r, &passwd::pw_uid);
}

Result<uint32_t> ParseGroup(std::string_view text) {
  return FindAccount("group", text, getgrnam_r, &group::gr_gid);
}

}  // namespace pqkx::config
