// The applications that DIR/apps states.
//
// Any broken file may be a right that was being narrowed. So an application is in force only while
// its file is there and whole.
#pragma once

#include "common/config/apps.h"

namespace pqkx::config {

class AppFolder {
 public:
  explicit AppFolder(Paths paths) : paths_(std::move(paths)) {}

  // Reads every file, and parses them.
  void Scan();

  // What a file now holds, or why it cannot be read: kNotFound if it is gone. Parse comes later.
  void SetFile(const std::filesystem::path& file, const Result<std::string_view>& text);

  // It looks up each user and group again.
  void Parse();

  const AppsByName& apps() const { return apps_; }
  const std::vector<Error>& problems() const { return problems_; }

 private:
  const Paths paths_;
  std::map<std::filesystem::path, Result<std::string>> files_;
  AppsByName apps_;
  std::vector<Error> problems_;
};

}  // namespace pqkx::config
