#include "cli/secret_text.h"

#include <unistd.h>

#include <system_error>

#include "output/secret_writer.h"
#include "pqkx/config/descriptor.h"

namespace pqkx::cli {
namespace {

SecretBytes HexBetween(std::string_view before, ByteView secret, std::string_view after) {
  return SecretBetween(before, SecretToHex(secret).Expose(), after);
}

}  // namespace

SecretBytes SecretBetween(std::string_view before, ByteView text, std::string_view after) {
  output::SecretWriter whole;
  whole << before << AsText(text) << after;
  return whole.Finish();
}

SecretBytes SecretLine(std::string_view before, ByteView secret) {
  return HexBetween(before, secret, "\n");
}

SecretBytes SecretJsonLine(const output::Json& fields, ByteView secret) {
  std::string before = fields.Text();
  before.pop_back();  // The closing brace.
  return HexBetween(before + R"(,"secret":")", secret, "\"}\n");
}

void PrintSecret(const SecretBytes& text) {
  if (!config::WriteAll(STDOUT_FILENO, text.Expose())) {
    throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
  }
}

}  // namespace pqkx::cli
