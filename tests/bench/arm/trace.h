// Puts a piece of work between calls that show in an instruction trace. Include it once a program.
#pragma once

#include <cstdio>
#include <string>

// NOLINTNEXTLINE(misc-definitions-in-headers)
extern "C" [[gnu::noinline]] void TraceMark() { asm volatile("" : : : "memory"); }

namespace pqkx::test {

// Prints whose work it is, and its name.
template <typename Work>
void Trace(const char* contestant, const std::string& name, Work work) {
  std::printf("%s\t%s\n", contestant, name.c_str());
  TraceMark();
  work();
  TraceMark();
}

}  // namespace pqkx::test
