#include "wireguard/userspace.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <charconv>
#include <cstdlib>
#include <filesystem>

#include "common/config/typed_text.h"

namespace pqkx::wireguard::userspace {
namespace {

constexpr size_t kLargestReply = 256 << 20;

// A reply ends with errno=NUMBER and an empty line. Returns what comes before.
Result<SecretBuffer> Ask(const ControlSocket& socket, ByteView request) {
  PQKX_TRY(socket.Send(request));
  SecretBuffer reply;
  while (!AsText(reply.Expose()).ends_with("\n\n")) {
    if (reply.size() > kLargestReply) return socket.Explain(EMSGSIZE);
    PQKX_TRY(socket.Receive(reply));
  }
  const std::string_view text = AsText(reply.Expose());
  const size_t last_line = text.rfind("errno=");
  if (last_line == std::string_view::npos) return socket.Explain(EPROTO);
  const std::string_view number = text.substr(text.find_first_not_of("errno=-", last_line));
  int code = EPROTO;
  std::from_chars(number.data(), number.data() + number.size(), code);
  if (code != 0) return socket.Explain(code);
  reply.Truncate(last_line);
  return reply;
}

}  // namespace

Result<std::unique_ptr<ControlSocket>> Connect(const Device& device) {
  const char* folder = std::getenv("PQKX_WIREGUARD_SOCKETS");
  const std::filesystem::path path =
      std::filesystem::path(folder != nullptr && *folder != 0 ? folder : "/var/run/wireguard") /
      (device.name + ".sock");
  std::error_code absent;
  if (!std::filesystem::is_socket(path, absent)) return nullptr;

  auto socket = std::make_unique<ControlSocket>(device, AF_UNIX, SOCK_STREAM, 0);
  if (socket->descriptor() < 0) return socket->Explain(errno);
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.native().size() >= sizeof address.sun_path) return socket->Explain(ENAMETOOLONG);
  path.native().copy(address.sun_path, path.native().size());
  const auto* target = reinterpret_cast<const sockaddr*>(&address);
  if (connect(socket->descriptor(), target, sizeof address) == 0) return socket;
  if (errno == ECONNREFUSED) return nullptr;  // A program that was killed has left its socket.
  return socket->Explain(errno);
}

Result<PresharedKeys> Read(const ControlSocket& socket) {
  SecretBuffer reply = PQKX_TRY(Ask(socket, AsBytes("get=1\n\n")));
  PresharedKeys keys;
  SecretBytes* current = nullptr;
  for (const std::string_view line : config::Split(AsText(reply.Expose()), "\n")) {
    const bool is_peer = line.starts_with("public_key=");
    if (!is_peer && !line.starts_with("preshared_key=")) continue;
    auto key = SecretFromHex(line.substr(line.find('=') + 1));
    if (!key || key->size() != kWireGuardKeyLength) return socket.Explain(EPROTO);
    if (is_peer) {
      current = &keys.try_emplace(std::string(AsText(key->Expose())), key->size()).first->second;
    } else if (current != nullptr) {
      *current = *std::move(key);
    }
  }
  return keys;
}

Status Write(const ControlSocket& socket, const PresharedKeys& keys) {
  SecretBuffer request;
  request.Append(AsBytes("set=1\n"));
  for (const auto& [peer, key] : keys) {
    request.Append(
        AsBytes("public_key=" + ToHex(AsBytes(peer)) + "\nupdate_only=true\npreshared_key="));
    request.Append(SecretToHex(key.Expose()).Expose());
    request.Append(AsBytes("\n"));
  }
  request.Append(AsBytes("\n"));
  PQKX_TRY(Ask(socket, request.Expose()));
  return {};
}

}  // namespace pqkx::wireguard::userspace
