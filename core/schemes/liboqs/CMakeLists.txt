find_package(liboqs 0.13 CONFIG QUIET GLOBAL)
if(NOT liboqs_FOUND)
  target_sources(pqkx_core PRIVATE absent.cc)
  return()
endif()

find_package(Threads REQUIRED GLOBAL) # liboqs's package uses it, but does not look for it.
target_sources(pqkx_core PRIVATE kems.cc signatures.cc)
# An object apart, so that only the program that times signatures links them.
set_source_files_properties(signatures.cc TARGET_DIRECTORY pqkx_core
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# By its path once installed, so that find_package(pqkx) need not find liboqs again.
get_target_property(library OQS::oqs LOCATION)
target_link_libraries(pqkx_core PRIVATE $<BUILD_INTERFACE:OQS::oqs> $<INSTALL_INTERFACE:${library}>)
