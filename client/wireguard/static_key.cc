#include "wireguard/static_key.h"

#include <openssl/hmac.h>

#include "output/base64.h"
#include "pqkx/config/files.h"
#include "wireguard/device.h"

namespace pqkx::wireguard {
namespace {

constexpr size_t kLargestKeyFile = 1024;

// Without what an editor adds. No digit of a key is one of these bytes.
ByteView WithoutBlanks(ByteView text) {
  const auto is_blank = [](uint8_t byte) { return byte <= ' ' || byte > '~'; };
  while (!text.empty() && is_blank(text.front())) text = text.subspan(1);
  while (!text.empty() && is_blank(text.back())) text = text.first(text.size() - 1);
  return text;
}

}  // namespace

std::filesystem::path StaticKeyPath(const config::Paths& paths, const std::string& peer) {
  return paths.dir / "wireguard" / (peer + ".psk");
}

Result<std::optional<SecretBytes>> LoadStaticKey(const config::Paths& paths,
                                                 const std::string& peer) {
  namespace fs = std::filesystem;
  const fs::path file = StaticKeyPath(paths, peer);
  const fs::path folder = file.parent_path();
  std::error_code unknown;
  const auto absent = [&](const fs::path& path) {
    return fs::symlink_status(path, unknown).type() == fs::file_type::not_found;
  };
  if (absent(folder) || (fs::is_directory(folder, unknown) && absent(file))) return std::nullopt;

  const SecretBytes text = PQKX_TRY(config::ReadFile(file, kLargestKeyFile));
  if (ConstantTimeEqual(WithoutBlanks(text.Expose()), AsBytes("replace"))) return std::nullopt;
  if ((fs::status(file, unknown).permissions() & fs::perms::others_all) != fs::perms::none) {
    return Error(Reason::kPermissionDenied, file.string(),
                 " is open to every user; run `chmod 640 ", config::ShellWord(file), "`");
  }
  auto key = output::SecretFromBase64(WithoutBlanks(text.Expose()), kWireGuardKeyLength);
  if (key) return key;
  return Error(
      Reason::kInvalidArgument, file.string(),
      " must hold one key and nothing else, as `wg genpsk` prints it, or the word `replace`");
}

SecretBytes Mix(const SecretBytes& static_key, const SecretBytes& rotating_key) {
  SecretBytes mixed(kWireGuardKeyLength);
  if (HMAC(EVP_sha256(), static_key.Expose().data(), static_cast<int>(static_key.size()),
           rotating_key.Expose().data(), rotating_key.size(), mixed.Expose().data(),
           nullptr) == nullptr) {
    throw std::runtime_error("OpenSSL cannot compute HMAC-SHA-256");
  }
  return mixed;
}

}  // namespace pqkx::wireguard
