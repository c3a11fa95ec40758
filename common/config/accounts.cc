#include "common/config/accounts.h"

#include <grp.h>
#include <pwd.h>

#include <charconv>
#include <fstream>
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
  if (parsed.ec == std::errc() && parsed.ptr == end && number != kUnmappedId) return number;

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

// `kind` is "uid" or "gid". Without /proc it assumes a namespace, and the usual number.
uint32_t OverflowId(const std::string& kind) {
  std::ifstream map("/proc/self/" + kind + "_map");
  uint64_t mapped = 0;
  for (uint64_t inside = 0, outside = 0, count = 0; map >> inside >> outside >> count;) {
    mapped += count;
  }
  if (mapped == UINT32_MAX) return kUnmappedId;
  uint32_t overflow = 65534;
  std::ifstream("/proc/sys/kernel/overflow" + kind) >> overflow;
  return overflow;
}

}  // namespace

uint32_t MappedUser(uint32_t reported) {
  static const uint32_t overflow = OverflowId("uid");
  return reported == overflow ? kUnmappedId : reported;
}

uint32_t MappedGroup(uint32_t reported) {
  static const uint32_t overflow = OverflowId("gid");
  return reported == overflow ? kUnmappedId : reported;
}

Result<uint32_t> ParseUser(std::string_view text) {
  return FindAccount("user", text, getpwnam_r, &passwd::pw_uid);
}

Result<uint32_t> ParseGroup(std::string_view text) {
  return FindAccount("group", text, getgrnam_r, &group::gr_gid);
}

}  // namespace pqkx::config
