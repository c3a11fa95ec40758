// A request and its reply, as the two interfaces see them. Only server.cc knows Beast.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "gateway/tls.h"
#include "output/json.h"
#include "pqkx/client/local_client.h"

namespace pqkx::gateway {

struct Request {
  // Splits and decodes a target such as /a/b%20c?d=1.
  static Result<Request> Parse(std::string_view method, std::string_view target, std::string body);

  // None if it is absent, and an error if it is repeated.
  Result<std::optional<std::string>> Parameter(const std::string& name) const;
  Result<std::optional<double>> NumberParameter(const std::string& name) const;

  std::string method;
  std::vector<std::string> path;
  std::multimap<std::string, std::string> query;
  std::string body;
};

struct Reply {
  static Reply Ok(const output::Json& json);
  static Reply Refusal(int status, const std::string& message);
  static Reply WrongMethod(std::string allowed);

  int status = 200;
  SecretBytes json;
  std::string note;  // For the log. It never holds a key.
  std::string allowed_methods;
};

// The length in bytes of a key of `bits`, which is 256 if absent.
Result<uint32_t> KeyLengthOfBits(std::optional<double> bits);

// Binds a key to the device that asks for it and the one that is to fetch it, by either interface.
std::string PairLabel(const std::string& master, const std::string& slave);

// A device that the settings name, and what serves it.
struct Caller {
  const LocalDevice& local() const { return settings.locals.at(device.name); }

  const Device& device;
  const Settings& settings;
  const client::LocalClient& daemon;
};

// Each waits for the daemon, and may run on any thread.
Reply ServeEtsi(const Caller& caller, const Request& request);
Reply ServeSkip(const Caller& caller, const Request& request);

}  // namespace pqkx::gateway
