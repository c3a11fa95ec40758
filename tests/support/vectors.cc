#include "support/vectors.h"

#include <cstdlib>
#include <fstream>
#include <nlohmann/json.hpp>

namespace pqkx::test {

Bytes Record::Hex(const std::string& name) const { return FromHex(Text(name)).value(); }

static Record Flattened(const nlohmann::json& object) {
  Record record;
  const auto flat = object.flatten();
  for (const auto& [path, value] : flat.items()) {
    if (value.is_null()) continue;
    record.fields[path.substr(1)] = value.is_string() ? value.get<std::string>() : value.dump();
  }
  return record;
}

std::vector<Record> ReadJsonRecords(const std::filesystem::path& file, const std::string& pointer) {
  const auto document = nlohmann::json::parse(std::ifstream(file));
  std::vector<Record> records;
  for (const auto& object : document.at(nlohmann::json::json_pointer(pointer))) {
    records.push_back(Flattened(object));
  }
  return records;
}

Record ReadJsonRecord(const std::filesystem::path& file) {
  return Flattened(nlohmann::json::parse(std::ifstream(file)));
}

bool HasPublicVectors() {
  if (std::filesystem::exists(kPublicVectors)) return true;
  const char* ci = std::getenv("CI");
  if (ci != nullptr && std::string_view(ci) == "true") {
    ADD_FAILURE() << "CI must check the published vectors";
  }
  return false;
}

}  // namespace pqkx::test
