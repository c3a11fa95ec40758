add_executable(fleet fleet.cc)
target_link_libraries(fleet PRIVATE pqkx_server pqkx_rpc)
