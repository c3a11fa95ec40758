// Runs each piece of work once on each back end, for `model` to trace.
#include <numeric>
#include <string>

#include "bench/arm/trace.h"
#include "catalog/backends.h"
#include "support/kernels.h"

namespace pqkx::test {
namespace {

KernelBuffer Storage(size_t size) { return KernelBuffer({size, 1, 0, 0}); }

void TraceKernel(const char* backend, const Kernel& kernel) {
  const std::string name = kernel.name;
  KernelBuffer in(kernel.in);
  KernelBuffer out(kernel.out);
  const auto run = [&] { kernel.run(in.data(), out.data()); };
  const std::string size = std::to_string(kernel.parameter);
  if (name == "keccak") Trace(backend, "keccak x" + size, run);
  if (name.ends_with("ntt")) {
    Trace(backend, name + " n=" + size + " q=" + std::to_string(kernel.q), run);
  }
}

void TraceExchange(const char* backend, const Scheme& scheme) {
  Bytes random(scheme.sizes.seed + scheme.sizes.coins);
  std::iota(random.begin(), random.end(), 0);
  Bytes public_key(scheme.sizes.public_key);
  Bytes ciphertext(scheme.sizes.ciphertext);
  Bytes secret(scheme.sizes.shared_secret);
  KernelBuffer alice = Storage(scheme.secret_storage);
  KernelBuffer bob = Storage(scheme.public_storage);
  Trace(backend, scheme.facts.name, [&] {
    scheme.generate(random.data(), alice.data(), public_key.data());
    scheme.parse_public(public_key.data(), bob.data());
    scheme.encapsulate(bob.data(), &random[scheme.sizes.seed], ciphertext.data(), secret.data());
    scheme.decapsulate(alice.data(), ciphertext.data(), secret.data());
  });
}

void TraceX25519(const Backend& backend) {
  uint8_t scalar[kX25519Bytes];
  std::iota(scalar, std::end(scalar), 0);
  uint8_t point[kX25519Bytes];
  uint8_t secret[kX25519Bytes];
  const X25519Job key{scalar, nullptr, point};
  const X25519Job agreement{scalar, point, secret};
  backend.x25519(&key, 1);  // The first call builds a table.
  Trace(backend.name, "x25519 key", [&] { backend.x25519(&key, 1); });
  Trace(backend.name, "x25519 agreement", [&] { backend.x25519(&agreement, 1); });
}

void TraceScheme(std::string_view name) {
  for (const Backend* backend : RunnableBackends()) {
    if (name == "x25519" && backend->x25519 != nullptr) TraceX25519(*backend);
    for (const Family* family : backend->families) {
      for (const Scheme& scheme : family->sets) {
        if (name == scheme.facts.name) TraceExchange(backend->name, scheme);
      }
    }
  }
}

}  // namespace
}  // namespace pqkx::test

int main(int argc, char** argv) {
  for (const auto& set : pqkx::test::KernelsOnEveryBackend()) {
    for (const auto& kernel : set.kernels) pqkx::test::TraceKernel(set.backend, kernel);
  }
  for (const char* name : std::span(argv, argc).subspan(1)) pqkx::test::TraceScheme(name);
}
