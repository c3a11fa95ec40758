#pragma once

#include <span>

#include "server/node/app_table.h"

namespace pqkx::server {

// Which key is meant.
struct KeyUse {
  std::string peer;
  std::string label;
  uint32_t length = 0;  // 0 means kDefaultKeyLength.

  uint32_t key_length() const { return length == 0 ? kDefaultKeyLength : length; }
};

// Says who was given, or refused, which key. It is told ids, so it cannot show a secret.
class Audit {
 public:
  Audit(const async::Executor& executor, const AppTable& apps) : executor_(executor), apps_(apps) {}

  // It is off until this is set.
  void set_sink(async::Callback<const std::string&> sink) { sink_ = std::move(sink); }

  void Granted(const Caller& caller, std::string_view call, const KeyUse& use,
               const std::optional<KeyId>& id) const;

  // A line for each id, or one if there is none.
  void Refused(const Caller& caller, std::string_view call, const KeyUse& use, const Error& error,
               std::span<const KeyId> ids = {});

 private:
  bool HasRoomForUnauthorized();

  const async::Executor& executor_;
  const AppTable& apps_;
  async::Callback<const std::string&> sink_;
  async::Time period_end_ = async::Time::min();
  size_t unauthorized_lines_ = 0;  // In this period, with those left out.
};

}  // namespace pqkx::server
