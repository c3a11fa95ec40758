#include "gateway/settings.h"

#include <sys/utsname.h>

#include "common/config/toml_reader.h"
#include "common/config/typed_text.h"
#include "pqkx/config/duration.h"
#include "pqkx/config/peers.h"
#include "pqkx/text.h"

namespace pqkx::gateway {
namespace {

namespace fs = std::filesystem;

constexpr uint16_t kDefaultGatewayPort = 8443;

std::string HostName() {
  utsname system{};
  uname(&system);
  return system.nodename;
}

// A zero byte would let two pairs of names share a label.
Result<std::string> ParseDeviceName(std::string_view text) {
  if (text.empty() || std::ranges::any_of(text, [](unsigned char c) { return c < ' '; })) {
    return Error(Reason::kInvalidArgument, "expected a name with no control character, not ",
                 Quoted(text));
  }
  return std::string(text);
}

Result<std::chrono::seconds> ParseKeyLifetime(std::string_view text) {
  const auto lifetime = PQKX_TRY(config::ParseDuration(text));
  if (lifetime.count() == 0) return Error(Reason::kInvalidArgument, "expected more than 0");
  return std::chrono::ceil<std::chrono::seconds>(lifetime);
}

Result<std::set<std::string>> ParseRemotes(std::string_view list, const Settings& settings) {
  std::set<std::string> names;
  for (const std::string_view item : config::Split(list, ",")) {
    const std::string& name = *names.emplace(config::Trimmed(item)).first;
    if (!settings.remotes.contains(name)) {
      return Error(Reason::kInvalidArgument, "no [remote] section is named ", Quoted(name));
    }
  }
  if (names.empty()) return Error(Reason::kInvalidArgument, "name at least one remote device");
  return names;
}

std::vector<std::string> ReadDevices(config::TomlReader& reader, const std::string& group) {
  std::vector<std::string> names = reader.ReadSections(group);
  for (const std::string& name : names) {
    if (const auto checked = ParseDeviceName(name); !checked) {
      reader.Refuse(group, checked.error().message());
    }
  }
  return names;
}

void ReadRemotes(config::TomlReader& reader, Settings& settings) {
  std::map<std::string, std::string> peer_of_system;
  for (const std::string& name : ReadDevices(reader, "remote")) {
    const std::string section = "remote." + name;
    RemoteDevice& remote = settings.remotes[name];
    reader.ReadText(section + ".peer", config::ParsePeerName, remote.peer);
    if (remote.peer.empty()) reader.Refuse(section, "add the line peer = \"NAME\"");
    std::optional<std::string> system_id;
    reader.ReadText(section + ".system_id", ParseDeviceName, system_id);
    remote.skip_id = system_id.value_or(name);
    remote.kme_id = system_id.value_or(remote.peer);
    if (system_id && peer_of_system.emplace(*system_id, remote.peer).first->second != remote.peer) {
      reader.Refuse(section, "another peer has the system_id " + Quoted(*system_id));
    }
  }
}

}  // namespace

Result<Settings> ParseSettings(std::string_view toml, const fs::path& path) {
  auto reader = PQKX_TRY(config::TomlReader::Parse(toml, path));
  const auto parse_path = [&](std::string_view text) -> Result<fs::path> {
    if (text.empty()) return Error(Reason::kInvalidArgument, "the path is empty");
    return path.parent_path() / text;
  };
  const auto parse_listen = [](std::string_view text) {
    return client::Address::ParseListen(config::Trimmed(text), kDefaultGatewayPort);
  };

  Settings settings{
      .listen = {"127.0.0.1", kDefaultGatewayPort},
  };
  reader.ReadText("listen", parse_listen, settings.listen);
  reader.ReadText("certificate", parse_path, settings.certificate);
  reader.ReadText("private_key", parse_path, settings.private_key);
  reader.ReadText("client_ca", parse_path, settings.client_ca);
  std::optional<std::string> system_id;
  reader.ReadText("system_id", ParseDeviceName, system_id);
  settings.kme_id = system_id.value_or(HostName());
  reader.ReadText("key_lifetime", ParseKeyLifetime, settings.key_lifetime);
  ReadRemotes(reader, settings);

  bool needs_certificates = reader.Has("certificate");
  for (const std::string& name : ReadDevices(reader, "local")) {
    LocalDevice& local = settings.locals[name];
    local.skip_id = system_id.value_or(name);
    reader.ReadText("local." + name + ".system_id", ParseDeviceName, local.skip_id);
    reader.ReadText("local." + name + ".psk_file", parse_path, local.psk_file);
    reader.ReadText(
        "local." + name + ".remotes",
        [&](std::string_view list) { return ParseRemotes(list, settings); }, local.remotes);
    needs_certificates |= local.psk_file.empty();
  }
  for (const char* name : {"certificate", "private_key", "client_ca"}) {
    if (reader.Has(name) == needs_certificates) continue;
    reader.Refuse(name,
                  "set certificate, private_key and client_ca together; they can be left out only "
                  "if every device has a psk_file");
  }
  PQKX_TRY(reader.Finish());
  return settings;
}

std::vector<std::string> SkipFaults(const Settings& settings) {
  constexpr size_t kLongestSureId = 32;
  std::vector<std::string> faults;
  const auto check_length = [&](const std::string& id) {
    if (id.size() <= kLongestSureId) return;
    faults.push_back("a router may refuse the SKIP id " + Quoted(id) + ", which is longer than " +
                     std::to_string(kLongestSureId) +
                     " bytes; give the device a shorter system_id at both gateways");
  };
  for (const auto& [name, local] : settings.locals) check_length(local.skip_id);
  for (const auto& [name, remote] : settings.remotes) check_length(remote.skip_id);
  if (settings.remotes.empty())
    faults.emplace_back("there is no [remote.NAME] section, so no device can get a key");
  return faults;
}

}  // namespace pqkx::gateway
