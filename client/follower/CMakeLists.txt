add_library(pqkx_follower STATIC key_follower.cc key_streams.cc subprocess.cc)
target_include_directories(pqkx_follower PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_link_libraries(pqkx_follower PUBLIC pqkx_net PRIVATE pqkx_rpc)
