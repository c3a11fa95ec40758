// The linker sends SystemRandom's calls here, so that a seed decides every key and id too.
#include <openssl/rand.h>

#include "simulation/pretend_time.h"

namespace pqkx::simulation {

int SeededBytes(OSSL_LIB_CTX* /*library*/, uint8_t* out, size_t size,
                unsigned /*strength*/) asm("__wrap_RAND_priv_bytes_ex");

int SeededBytes(OSSL_LIB_CTX* /*library*/, uint8_t* out, size_t size, unsigned /*strength*/) {
  for (uint8_t& byte : std::span(out, size)) byte = static_cast<uint8_t>(Dice::system_engine());
  return 1;
}

}  // namespace pqkx::simulation
