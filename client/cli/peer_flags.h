// A peer's settings as options, for `pqkx peer` and `pqkx invite`.
#pragma once

#include "cli/command.h"
#include "pqkx/config/peer_store.h"

namespace pqkx::cli {

// --claim-window for claim_window.
std::string FlagFor(std::string_view key);

Option OptionFor(const config::PeerSetting& setting);

// Sets it if its option, which the command must have, was given.
void ApplyFlag(const Arguments& args, const config::PeerSetting& setting, config::Peer& peer);

// Throws a UsageError, whose message ends in `hint`.
void RefuseUnmetNeed(const config::Peer& peer, std::string_view hint = "");

// What its rotations need of the other host's limits.key_lifetime_seconds.
std::chrono::seconds LifetimeAskedFor(const config::Peer& peer);

// Each is given once, however many peers it concerns.
void NoteWhatOtherHostsNeed(const config::PeersByName& peers);

}  // namespace pqkx::cli
