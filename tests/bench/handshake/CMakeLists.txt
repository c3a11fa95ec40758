add_executable(grpc_contestants grpc_contestants.cc)
target_link_libraries(grpc_contestants PRIVATE pqkx::client pqkx_rpc)

# `run` gives it a newer OpenSSL if the system's has no ML-KEM.
find_package(OpenSSL 3.0 REQUIRED COMPONENTS SSL)
add_executable(tls_contestant tls_contestant.cc)
target_link_libraries(tls_contestant PRIVATE OpenSSL::SSL)
