// Known-answer files. Paths are relative to the repository's root, where tests run.
#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "pqkx/bytes.h"

namespace pqkx::test {

// Vectors made for this project, and the published ones, which are kept beside the repository.
inline const std::filesystem::path kOwnVectors = "tests/vectors";
inline const std::filesystem::path kPublicVectors = "../shared/vectors";

// One test case: its fields by name. Items of a list are named `name/0`, `name/1` and so on.
struct Record {
  std::map<std::string, std::string> fields;

  bool Has(const std::string& name) const { return fields.contains(name); }
  const std::string& Text(const std::string& name) const { return fields.at(name); }
  Bytes Hex(const std::string& name) const;
};

// The objects of the list at `pointer` (RFC 6901) in a JSON file. Null fields are left out.
std::vector<Record> ReadJsonRecords(const std::filesystem::path& file,
                                    const std::string& pointer = "");

// A JSON file that is one object.
Record ReadJsonRecord(const std::filesystem::path& file);

// False if the published vectors are missing, which also fails the test when CI=true.
bool HasPublicVectors();

}  // namespace pqkx::test

#define PQKX_SKIP_WITHOUT_PUBLIC_VECTORS() \
  if (!::pqkx::test::HasPublicVectors())   \
  GTEST_SKIP() << "the published vectors are not in " << ::pqkx::test::kPublicVectors
