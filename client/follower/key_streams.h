// Any number of watches, on one connection and one thread, heard on a Reactor.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "common/net/reactor.h"
#include "pqkx/result.h"
#include "pqkx/secret.h"

namespace pqkx::follower {

struct RotatingKey {
  std::string id;
  SecretBytes secret;
  async::Time expires;
  uint64_t run = 0;  // Shared by keys that replaced one another, with no withdrawal between them.
  std::string fingerprint;  // Of the host that shares it, in hex. Only a pattern's keys have it.
};

inline bool IsPattern(std::string_view peer) { return peer.find('*') != std::string_view::npos; }

// What is asked of the daemon, for whichever peer.
struct KeySource {
  std::filesystem::path socket;
  std::string label;
  uint32_t length = 0;
};

// For the reactor's thread alone.
class KeyStreams {
 public:
  struct Changes {
    std::map<std::string, std::optional<RotatingKey>> keys;  // By peer: the key in force, or none.
    bool more = false;                                       // Others are on their way.
  };

  // Or the error that has ended the stream.
  using News = Result<Changes>;

  KeyStreams(net::Reactor& reactor, KeySource source);
  ~KeyStreams();  // Drop every handle first.

  // Does nothing while the last connection stands.
  Status Connect();

  // After a Connect that succeeded. `peer` may be a pattern.
  [[nodiscard]] async::Handle Watch(const std::string& peer, async::Callback<News> heard);

 private:
  struct Transport;

  net::Reactor& reactor_;
  const KeySource source_;
  std::unique_ptr<Transport> transport_;  // gRPC is not started until there is a daemon.
};

}  // namespace pqkx::follower
