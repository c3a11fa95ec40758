// Takes the place of this folder's other sources in a build without liboqs.
#include "schemes/liboqs/schemes.h"

namespace pqkx::liboqs {

std::optional<std::string> Version() { return std::nullopt; }
std::optional<std::string> SupersededBy(std::string_view /*kem*/) { return std::nullopt; }
std::vector<std::unique_ptr<Kem>> MakeKems() { return {}; }
std::vector<SignatureScheme> SignatureSchemes() { return {}; }

}  // namespace pqkx::liboqs
