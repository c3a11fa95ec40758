#include "wireguard/wg.h"

#include <algorithm>

#include "follower/subprocess.h"
#include "output/base64.h"

namespace pqkx::wireguard {
namespace {

// Each line is a public key, a tab, and a pre-shared key or "(none)".
std::map<std::string_view, std::string_view> ParseKeyListing(std::string_view listing) {
  std::map<std::string_view, std::string_view> keys;
  while (!listing.empty()) {
    const std::string_view line = listing.substr(0, listing.find('\n'));
    listing.remove_prefix(std::min(line.size() + 1, listing.size()));
    const size_t tab = line.find('\t');
    if (tab != std::string_view::npos) keys[line.substr(0, tab)] = line.substr(tab + 1);
  }
  return keys;
}

}  // namespace

KeyOutcomes WgInterface::Compare(const PresharedKeys& wanted) const {
  const auto listing = follower::RunProgram({"wg", "show", name_, "preshared-keys"}, {}, timeout_);
  const auto present = ParseKeyListing(listing ? AsText(listing->Expose()) : "");
  const auto compare = [&](const std::string& peer, const SecretBytes& key) -> Status {
    if (!listing && listing.error().message().ends_with("No such device")) {
      return Error(Reason::kNotFound, "there is no interface ", name_, "; bring it up");
    }
    if (!listing) return Error(listing.error().reason(), name_, ": ", listing.error().message());
    if (!present.contains(peer)) {
      return Error(Reason::kNotFound, name_, " has no WireGuard peer ", peer,
                   "; compare with `wg show ", name_, " peers`");
    }
    if (ConstantTimeEqual(AsBytes(present.at(peer)), output::SecretToBase64(key.Expose()).Expose()))
      return {};
    return Error(Reason::kAborted, name_, " has another pre-shared key, or none");
  };
  KeyOutcomes outcomes;
  for (const auto& [peer, key] : wanted) outcomes[peer] = compare(peer, key);
  return outcomes;
}

KeyOutcomes WgInterface::Apply(const PresharedKeys& wanted) const {
  KeyOutcomes outcomes = Compare(wanted);
  PresharedKeys written;
  for (auto& [peer, outcome] : outcomes) {
    if (outcome || outcome.error().reason() != Reason::kAborted) continue;
    const auto set =
        follower::RunProgram({"wg", "set", name_, "peer", peer, "preshared-key", "/dev/stdin"},
                             output::SecretToBase64(wanted.at(peer).Expose()).Expose(), timeout_);
    if (set) {
      written[peer] = wanted.at(peer).Clone();
      continue;
    }
    outcome = Error(set.error().reason(), name_, ": ", set.error().message());
    if (set.error().reason() == Reason::kDeadlineExceeded) break;  // The rest would hang too.
  }
  if (written.empty()) return outcomes;
  for (auto& [peer, outcome] : Compare(written)) outcomes[peer] = std::move(outcome);
  return outcomes;
}

}  // namespace pqkx::wireguard
