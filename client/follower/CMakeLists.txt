add_library(pqkx_follower STATIC key_follower.cc key_streams.cc replaceable_file.cc subprocess.cc)
target_include_directories(pqkx_follower PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_link_libraries(pqkx_follower PUBLIC pqkx_net PRIVATE pqkx_rpc)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER 13)
  # GCC 14 warns of the alternative that a moved std::variant does not hold.
  target_compile_options(pqkx_follower PRIVATE -Wno-maybe-uninitialized)
endif()
pqkx_optimise_lightly(pqkx_follower)
