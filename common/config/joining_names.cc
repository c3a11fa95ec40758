#include "common/config/joining_names.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "pqkx/config/peers.h"
#include "pqkx/text.h"

namespace pqkx::config {
namespace {

// What the kernel and common images call a host until somebody names it.
constexpr auto kStockHostNames = std::to_array<std::string_view>(
    {"alarm", "alarmpi", "alpine", "archlinux", "armbian", "beaglebone", "buildroot", "debian",
     "dietpi", "fedora", "linux", "localhost", "openwrt", "raspberrypi", "ubuntu"});

// Such as raspberrypi-9007a8. Each run of bytes that a name cannot have becomes one hyphen.
std::string WithFingerprint(std::string_view label, const Fingerprint& own) {
  constexpr size_t kLongestStem = 48;
  std::string name;
  for (const char letter : label.substr(0, kLongestStem)) {
    if (std::isalnum(static_cast<unsigned char>(letter)) != 0) {
      name += letter;
    } else if (!name.empty() && !name.ends_with('-')) {
      name += '-';
    }
  }
  if (name.empty()) name = "host";
  if (!name.ends_with('-')) name += '-';
  return name + own.ToHex().substr(0, 6);
}

}  // namespace

std::vector<std::string> JoiningNames(std::string_view host_name, const Fingerprint& own) {
  const std::string whole(host_name);
  const std::string first = whole.substr(0, whole.find('.'));
  if (!ParsePeerName(first)) return {WithFingerprint(first, own)};
  if (std::ranges::count(kStockHostNames, ToLower(first)) != 0) {
    return {WithFingerprint(first, own), first};
  }
  if (whole == first) return {first};
  if (!ParsePeerName(whole)) return {first, WithFingerprint(first, own)};
  const bool is_address = whole.find_first_not_of("0123456789.") == std::string::npos;
  if (is_address) return {whole};
  return {first, whole};
}

}  // namespace pqkx::config
