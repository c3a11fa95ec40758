add_executable(grpc_contestants grpc_contestants.cc)
target_link_libraries(grpc_contestants PRIVATE pqkx::client pqkx_rpc)
