#include "cli/peer_flags.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "pqkx/config/settings.h"
#include "pqkx/rotation.h"

namespace pqkx::cli {

std::chrono::seconds LifetimeAskedFor(const config::Peer& peer) {
  return peer.rotate ? *peer.rotate + Rotation::kGrace + peer.ClaimWindow()
                     : std::chrono::seconds(0);
}

std::string FlagFor(std::string_view key) {
  std::string flag = "--" + std::string(key);
  std::ranges::replace(flag, '_', '-');
  return flag;
}

Option OptionFor(const config::PeerSetting& setting) {
  return {FlagFor(setting.key), std::string(setting.value), std::string(setting.help)};
}

void ApplyFlag(const Arguments& args, const config::PeerSetting& setting, config::Peer& peer) {
  const std::string flag = FlagFor(setting.key);
  if (args.Has(flag)) ValueOfOption(flag, setting.set(peer, args.Text(flag)));
}

void RefuseUnmetNeed(const config::Peer& peer, std::string_view hint) {
  if (const auto need = config::FindUnmetNeed(peer)) {
    throw UsageError(fmt::format("{}: {}, so add {}{}", FlagFor(need->key), need->why,
                                 FlagFor(need->needed), hint));
  }
}

void NoteWhatOtherHostsNeed(const config::PeersByName& peers) {
  std::set<std::string> schemes;
  std::chrono::seconds longest{0};
  bool awaits_trees = false;
  for (const auto& [name, peer] : peers) {
    schemes.insert(peer.scheme);
    longest = std::max(longest, LifetimeAskedFor(peer));
    awaits_trees |= peer.instant && !peer.rotate;
  }
  for (const std::string& scheme : schemes) {
    if (FindKem(scheme).value()->info().tier != Tier::kResearch) continue;
    Note(scheme + " is a research scheme, not a standard; the other host must name it too");
  }
  if (longest.count() > config::Limits().key_lifetime_seconds) {
    Note(
        fmt::format("the other host needs limits.key_lifetime_seconds of at least {} for this "
                    "interval, which is above its default",
                    longest.count()));
  }
  if (awaits_trees)
    Note("instant keys come from rotations, so one host needs --rotate and --instant");
}

}  // namespace pqkx::cli
