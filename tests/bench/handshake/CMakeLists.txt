add_executable(grpc_contestants grpc_contestants.cc)
target_link_libraries(grpc_contestants PRIVATE pqkx::client pqkx_rpc)

add_executable(tcp_contestants tcp_contestants.cc)
target_link_libraries(tcp_contestants PRIVATE pqkx_common)
