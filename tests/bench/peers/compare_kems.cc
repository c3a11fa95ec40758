// compare_kems PEERS_LIBRARY LIBCRYPTO [FILTER] < ratios.txt
// Times our exchanges against others', in short alternating pairs, because a machine's speed
// drifts more than the contestants differ. Exits 1 if a ratio misses its target.
#include <dlfcn.h>
#include <openssl/evp.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <functional>
#include <iostream>
#include <sstream>

#include "bench/exchange.h"
#include "pqkx/catalog.h"

namespace pqkx::bench {
namespace {

using Contestant = std::function<bool()>;

// Its own symbols come first, so that a newer OpenSSL can live beside the one that we link.
void* Open(const char* path) {
  void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND);
  if (library == nullptr) throw std::runtime_error(dlerror());
  return library;
}

bool OpenSslExchange(void* library, const char* name) {
#define NEWER(function)                                                                           \
  [library] {                                                                                     \
    static const auto found = reinterpret_cast<decltype(&(function))>(dlsym(library, #function)); \
    return found;                                                                                 \
  }()
  uint8_t key[2048];
  uint8_t ciphertext[2048];
  std::array<uint8_t, 32> sent{};
  std::array<uint8_t, 32> received{};
  size_t key_size = sizeof key;
  size_t ciphertext_size = sizeof ciphertext;
  size_t secret_size = sent.size();
  EVP_PKEY* alice = NEWER(EVP_PKEY_Q_keygen)(nullptr, nullptr, name);
  if (alice == nullptr) throw std::runtime_error("ML-KEM needs OpenSSL 3.5 or newer");
  NEWER(EVP_PKEY_get_raw_public_key)(alice, key, &key_size);
  EVP_PKEY* bob = NEWER(EVP_PKEY_new_raw_public_key_ex)(nullptr, name, nullptr, key, key_size);
  EVP_PKEY_CTX* sender = NEWER(EVP_PKEY_CTX_new_from_pkey)(nullptr, bob, nullptr);
  EVP_PKEY_CTX* receiver = NEWER(EVP_PKEY_CTX_new_from_pkey)(nullptr, alice, nullptr);
  const bool ran = NEWER(EVP_PKEY_encapsulate_init)(sender, nullptr) == 1 &&
                   NEWER(EVP_PKEY_encapsulate)(sender, ciphertext, &ciphertext_size, sent.data(),
                                               &secret_size) == 1 &&
                   NEWER(EVP_PKEY_decapsulate_init)(receiver, nullptr) == 1 &&
                   NEWER(EVP_PKEY_decapsulate)(receiver, received.data(), &secret_size, ciphertext,
                                               ciphertext_size) == 1;
  for (EVP_PKEY_CTX* context : {sender, receiver}) NEWER(EVP_PKEY_CTX_free)(context);
  for (EVP_PKEY* pkey : {alice, bob}) NEWER(EVP_PKEY_free)(pkey);
  return ran && sent == received;
#undef NEWER
}

Contestant Ours(const Catalog& catalog, std::string_view scheme) {
  return [kem = catalog.Find(scheme).value()] { return WholeExchange(*kem); };
}

Contestant Theirs(const std::string& name, void* peers, void* libcrypto) {
  const std::string scheme = name.substr(name.find('/') + 1);
  if (name.starts_with("portable/")) return Ours(*Catalog::OnEveryBackend().front(), scheme);
  if (name.starts_with("openssl/")) {
    return [=] { return OpenSslExchange(libcrypto, scheme.c_str()); };
  }
  using Exchange = bool (*)();
  const auto find = reinterpret_cast<Exchange (*)(const char*)>(dlsym(peers, "find_peer"));
  const Exchange exchange = find(name.c_str());
  if (exchange == nullptr) throw std::runtime_error("no peer is called " + name);
  return exchange;
}

// Microseconds for one exchange, over about a millisecond, after one to warm the caches.
double Sample(const Contestant& exchange) {
  using Clock = std::chrono::steady_clock;
  exchange();
  const auto start = Clock::now();
  std::chrono::duration<double, std::micro> spent{};
  int runs = 0;
  for (; spent.count() < 1000; spent = Clock::now() - start, ++runs) {
    if (!exchange()) throw std::runtime_error("an exchange ended with different secrets");
  }
  return spent.count() / runs;
}

double Median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

// Prints a row, and returns the median of the pairs' ratios.
double Compare(const Contestant& ours, const Contestant& theirs) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(1);
  std::vector<double> our_times;
  std::vector<double> their_times;
  std::vector<double> ratios;
  while (ratios.size() < 21 || std::chrono::steady_clock::now() < end) {
    our_times.push_back(Sample(ours));
    their_times.push_back(Sample(theirs));
    ratios.push_back(our_times.back() / their_times.back());
  }
  std::printf("%10.1f %10.1f %6.2f", Median(our_times), Median(their_times), Median(ratios));
  return Median(ratios);
}

int Run(void* peers, void* libcrypto, std::string_view filter) {
  const Catalog& catalog = *Catalog::Active().value();
  std::printf("%-20s %-30s%10s %10s %6s %6s\n", ("ours, " + std::string(catalog.backend())).c_str(),
              "theirs", "our us", "their us", "ratio", "target");
  int status = 0;
  for (std::string line; std::getline(std::cin, line);) {
    std::string ours;
    std::string theirs;
    std::string target;
    if (line.starts_with('#') || line.find(filter) == std::string::npos) continue;
    if (!(std::istringstream(line) >> ours >> theirs >> target)) continue;
    const size_t slash = ours.find('/');
    if (slash != std::string::npos && ours.substr(0, slash) != catalog.backend()) continue;
    const std::string scheme = slash == std::string::npos ? ours : ours.substr(slash + 1);
    std::printf("%-20s %-30s", ours.c_str(), theirs.c_str());
    const double ratio = Compare(Ours(catalog, scheme), Theirs(theirs, peers, libcrypto));
    const bool missed = target != "-" && ratio > std::stod(target);
    std::printf(" %6s%s\n", target.c_str(), missed ? "  MISSED" : "");
    status |= missed;
  }
  return status;
}

}  // namespace
}  // namespace pqkx::bench

int main(int argc, char** argv) try {
  if (argc < 3) throw std::runtime_error("run this through tests/bench/compare");
  using pqkx::bench::Open;
  return pqkx::bench::Run(Open(argv[1]), Open(argv[2]), argc > 3 ? argv[3] : "");
} catch (const std::exception& error) {
  std::cerr << "compare_kems: " << error.what() << "\n";
  return 2;
}
