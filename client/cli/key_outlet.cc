#include "cli/key_outlet.h"

#include <poll.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/secret_text.h"

namespace pqkx::cli {

KeyOutlet::KeyOutlet(net::Reactor& reactor, Options options) : options_(std::move(options)) {
  if (!options_.command.empty()) hook_.emplace(reactor, options_.command, options_.timeout);
}

bool KeyOutlet::has_room() const {
  pollfd output{STDOUT_FILENO, POLLOUT};
  return !is_standard_output() || poll(&output, 1, 0) > 0;
}

void KeyOutlet::Show(std::span<const ShownKey> keys) {
  std::string ids;
  for (const ShownKey& shown : keys) ids.append(shown.peer).append(" " + shown.key->id);
  if (shown_ids_ == ids) return;
  SecretBytes text = options_.format.Text(keys);
  if (is_standard_output()) PrintSecret(text.empty() ? SecretBytes(AsBytes("\n")) : text.Clone());
  WriteOrRemove(text, !keys.empty()).value();
  if (hook_) hook_->Tell(std::move(text));
  shown_ids_ = std::move(ids);
}

bool KeyOutlet::Close() {
  Status withdrawn;
  if (!shown_ids_.value_or("").empty()) {
    SecretBytes nothing = options_.format.Text({});
    withdrawn = WriteOrRemove(nothing, false);
    if (!withdrawn) Note(withdrawn.error().message());
    if (hook_) hook_->Tell(std::move(nothing));
  }
  return (!hook_ || hook_->Finish()) && withdrawn;
}

// A list with no key is an empty file, since a server may not start without one. If even that
// cannot be written, as on a full disk, the old keys must still go.
Status KeyOutlet::WriteOrRemove(const SecretBytes& text, bool has_key) const {
  if (options_.file.empty()) return {};
  Status written;
  if (has_key || options_.format.is_list()) {
    written = config::WriteFile(options_.file, text.Expose(), options_.access);
    if (written) return {};
  }
  Status removed = config::RemoveFile(options_.file);
  if (!written) return written;
  return removed || removed.error().reason() != Reason::kNotFound ? removed : Status();
}

}  // namespace pqkx::cli
