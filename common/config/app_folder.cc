#include "common/config/app_folder.h"

#include "common/config/peer_file.h"

namespace pqkx::config {

void AppFolder::Scan() {
  files_.clear();
  const auto names = ListFolder(AppsFolder(paths_));
  for (const auto& name : names ? *names : std::span<const std::filesystem::path>()) {
    if (PeerOfFile(name).empty()) continue;
    const std::filesystem::path file = AppsFolder(paths_) / name;
    const Result<SecretBytes> contents = ReadPeerFile(file);
    contents ? SetFile(file, AsText(contents->Expose())) : SetFile(file, contents.error());
  }
  Parse();
  if (!names) problems_.push_back(names.error());
}

void AppFolder::SetFile(const std::filesystem::path& file, const Result<std::string_view>& text) {
  files_.erase(file);
  if (text) files_.emplace(file, std::string(*text));
  if (!text && text.error().reason() != Reason::kNotFound) files_.emplace(file, text.error());
}

void AppFolder::Parse() {
  apps_.clear();
  problems_.clear();
  for (const auto& [file, text] : files_) {
    Result<App> app = text ? ParseApp(*text, file) : text.error();
    if (app && apps_.size() == kMostApps) {
      app = Error(Reason::kResourceExhausted, file.string(), " is past the limit of ", kMostApps,
                  " applications");
    }
    app ? void(apps_.emplace(file.stem(), *std::move(app))) : problems_.push_back(app.error());
  }
}

}  // namespace pqkx::config
