// The identity with which a host asks to join: its own, or a new one if that is provisional.
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "cli/command.h"
#include "pqkx/identity.h"

namespace pqkx::cli {

struct Candidate {
  Identity identity;
  std::filesystem::path file;
  bool is_unsaved = false;
  std::optional<Identity> replaces;  // The host's own, if that is provisional.
};

Candidate ChooseCandidate(const config::Paths& paths, std::string_view host_name);

// Call it just before the hub may admit the candidate. If a new identity were saved any sooner, an
// image that was waiting for a network would give it to every copy.
Status MakeLasting(const Arguments& args, const Candidate& candidate);

// Throws if a daemon runs with another identity than the folder's, even after a reload.
void CheckThatDaemonFollows(const config::Paths& paths);

// Makes a candidate that has been admitted the host's identity.
void TakeIdentity(const config::Paths& paths, const Candidate& candidate);

}  // namespace pqkx::cli
