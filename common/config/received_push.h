// What a managed host keeps of one peer's pushes, in STATE/pushed/PEER. The values are laid over
// that peer's file, which has the last word.
#pragma once

#include "common/config/pushed_values.h"

namespace pqkx::config {

struct ReceivedPush {
  static ReceivedPush Parse(std::string_view record);
  std::string Text() const;

  Peer Over(const Peer& file) const { return WithValues(file, values); }

  // Voids each value that covers one which has since changed in the file.
  void Follow(const Peer& file);

  // Voids what covers that setting, though the file has not changed.
  void Uncover(const std::string& key, const Peer& file);

  // What it would become with the push `id`, from a handshake in which the peer proved `proved`.
  Result<ReceivedPush> With(const std::string& id, std::string_view toml, const Peer& file,
                            const Fingerprint& proved) const;

  // The same with only the fingerprints of that push, which stays rejected for its other settings.
  Result<ReceivedPush> WithIdentitiesOf(const std::string& id, std::string_view toml,
                                        const Peer& file, const Fingerprint& proved) const;

  bool operator==(const ReceivedPush&) const = default;

  std::string id;  // In hex, as is `rejected`.
  PushedValues values;
  PushedValues covered;  // The file's, for each of `values`, and always for the fingerprints.

  // These were voided. Every later push repeats them, so each stays void until it is pushed with
  // another value, or is left out.
  PushedValues overridden;

  std::string rejected;  // The last push that it gave up, until it takes another.
  std::string reason;
};

inline std::filesystem::path ReceivedPushPath(const Paths& paths, const std::string& peer) {
  return paths.state() / "pushed" / peer;
}

// As the daemon would follow `file` with it. Empty if that peer does not manage this host.
Result<ReceivedPush> LoadReceivedPush(const Paths& paths, const Peer& file);

// The file's settings with those that were pushed, or alone if those cannot be read.
Peer WithPushed(const Paths& paths, const Peer& file);

}  // namespace pqkx::config
