#include "server/limits/allow_list.h"

#include <algorithm>
#include <set>

#include "common/rpc/wire.h"
#include "pqkx/text.h"

namespace pqkx::server {
namespace {

constexpr std::string_view kDefaultList = "standard,research";
constexpr std::string_view kSeparators = ", \t";

bool Selects(std::string_view word, const Kem& kem) {
  if (word == "all" || word == kem.name()) return true;
  return word == Name(kem.info().tier) && rpc::MaxMessageSize(kem) <= AllowList::kLargeMessageBytes;
}

}  // namespace

Result<AllowList> AllowList::Parse(std::string_view list, std::vector<const Kem*> kems) {
  std::vector<std::string_view> known = {"all", Name(Tier::kStandard), Name(Tier::kResearch),
                                         Name(Tier::kInsecure)};
  for (const Kem* kem : kems) known.emplace_back(kem->name());

  const std::string text = ToLower(list.empty() ? kDefaultList : list);
  std::set<const Kem*> chosen;
  for (size_t at = 0; (at = text.find_first_not_of(kSeparators, at)) != std::string::npos;) {
    const std::string word = text.substr(at, text.find_first_of(kSeparators, at) - at);
    at += word.size();
    if (std::ranges::find(known, word) == known.end()) {
      return Error(Reason::kInvalidArgument, "cannot allow ", Quoted(word),
                   ": it is not a tier or a scheme; did you mean '", Nearest(word, known),
                   "'? `pqkx schemes` lists them");
    }
    for (const Kem* kem : kems) {
      if (Selects(word, *kem)) chosen.insert(kem);
    }
  }
  std::erase_if(kems, [&](const Kem* kem) { return !chosen.contains(kem); });
  if (kems.empty()) {
    return Error(Reason::kInvalidArgument, "the list ", Quoted(list),
                 " allows no scheme; give tiers, scheme names or 'all'");
  }
  return AllowList(std::move(kems));
}

size_t AllowList::LargestRequestBytes() const {
  size_t largest = kLargeMessageBytes;
  for (const Kem* kem : kems_) largest = std::max(largest, rpc::MaxMessageSize(*kem));
  return largest;
}

}  // namespace pqkx::server
