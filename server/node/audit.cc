#include "server/node/audit.h"

#include "pqkx/text.h"

namespace pqkx::server {
namespace {

// Every user of the host can open an application's socket, and must not be able to fill the disk.
constexpr size_t kMostUnauthorizedLines = 100;
constexpr std::chrono::minutes kUnauthorizedPeriod{1};

// What a caller typed cannot pass for another field.
std::string AuditField(std::string_view text) {
  const std::string quoted = Quoted(text);
  std::string field;
  for (const char letter : std::string_view(quoted).substr(1, quoted.size() - 2)) {
    field += letter == ' ' ? "\\x20" : letter == '=' ? "\\x3d" : std::string{letter};
  }
  return field.empty() ? "-" : field;
}

std::string AuditLine(std::string_view outcome, const Caller& caller, std::string_view call,
                      const KeyUse& use, const std::optional<KeyId>& id) {
  return std::string(call).append(" ").append(outcome) +
         " app=" + (caller.app.empty() ? "-" : caller.app) +
         " uid=" + (caller.account ? std::to_string(caller.account->user) : "-") +
         " key=" + (id ? id->ToHex() : "-") + " peer=" + AuditField(use.peer) +
         " label=" + AuditField(use.label);
}

std::string_view OutcomeOf(const Error& error) {
  switch (error.reason()) {
    case Reason::kPermissionDenied:
      return "denied";
    case Reason::kNotFound:
      return "not-found";
    case Reason::kResourceExhausted:
      return "over-limit";
    default:
      return "failed";
  }
}

}  // namespace

void Audit::Granted(const Caller& caller, std::string_view call, const KeyUse& use,
                    const std::optional<KeyId>& id) const {
  if (sink_) sink_(AuditLine("ok", caller, call, use, id));
}

void Audit::Refused(const Caller& caller, std::string_view call, const KeyUse& use,
                    const Error& error, std::span<const KeyId> ids) {
  if (!sink_) return;
  const bool unauthorized = !apps_.Find(caller);
  for (size_t i = 0; i < std::max<size_t>(ids.size(), 1); ++i) {
    if (unauthorized && !HasRoomForUnauthorized()) return;
    sink_(AuditLine(OutcomeOf(error), caller, call, use,
                    ids.empty() ? std::nullopt : std::optional(ids[i])));
  }
}

bool Audit::HasRoomForUnauthorized() {
  if (executor_.Now() >= period_end_) {
    period_end_ = executor_.Now() + kUnauthorizedPeriod;
    unauthorized_lines_ = 0;
  }
  if (unauthorized_lines_ == kMostUnauthorizedLines) {
    sink_(
        "too many refusals of users at sockets that are not theirs; the rest of this minute's "
        "are left out");
  }
  return ++unauthorized_lines_ <= kMostUnauthorizedLines;
}

}  // namespace pqkx::server
