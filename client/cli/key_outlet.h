#pragma once

#include <filesystem>

#include "cli/key_format.h"
#include "cli/key_hook.h"
#include "pqkx/config/files.h"

namespace pqkx::cli {

// Where `key watch` shows keys: in a file, to a command, or with neither on standard output.
class KeyOutlet {
 public:
  struct Options {
    KeyFormat format;
    std::filesystem::path file;
    config::WriteOptions access;
    std::string command;
    std::chrono::microseconds timeout;
  };

  KeyOutlet(net::Reactor& reactor, Options options);

  bool is_standard_output() const { return options_.file.empty() && !hook_; }

  // Whether Show would return at once. It must not keep a signal to stop waiting.
  bool has_room() const;

  // Does nothing if the keys are those that it showed last. Throws if it cannot write.
  void Show(std::span<const ShownKey> keys);

  // Withdraws the keys, since nobody would be left to do so when they expire. Call it once the
  // reactor has stopped. False if that failed.
  bool Close();

 private:
  Status WriteOrRemove(const SecretBytes& text, bool has_key) const;

  const Options options_;
  std::optional<KeyHook> hook_;
  std::optional<std::string> shown_ids_;
};

}  // namespace pqkx::cli
