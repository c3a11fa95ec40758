find_package(Boost 1.74 REQUIRED CONFIG)
find_package(CLI11 REQUIRED)
find_package(prometheus-cpp REQUIRED CONFIG)
find_package(spdlog REQUIRED)
find_library(GRPC_REFLECTION grpc++_reflection REQUIRED)

set(grpc_version ${PQKX_GRPC_grpc++_VERSION})
if(grpc_version VERSION_GREATER_EQUAL 1.52 AND grpc_version VERSION_LESS 1.65)
  # See services/socket_intake.h.
  message(FATAL_ERROR "pqkxd needs gRPC 1.51, or 1.65 or later, but this is ${grpc_version}")
endif()

set(health ${CMAKE_CURRENT_BINARY_DIR}/services/health)
add_custom_command(
  OUTPUT ${health}.pb.h ${health}.pb.cc ${health}.grpc.pb.h ${health}.grpc.pb.cc
  COMMAND ${PROTOC} --cpp_out=${PROJECT_BINARY_DIR} --grpc_out=${PROJECT_BINARY_DIR}
          --plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN} server/services/health.proto
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  DEPENDS services/health.proto)

add_library(pqkx_server STATIC
  daemon.cc
  host.cc
  limits/allow_list.cc
  limits/connection_table.cc
  limits/fair_queue.cc
  limits/memory_guard.cc
  limits/scheduler.cc
  limits/source.cc
  limits/stream_table.cc
  metrics.cc
  options.cc
  peers/key_store.cc
  peers/peer.cc
  services/admin_service.cc
  services/exchange_service.cc
  services/handshake_stream.cc
  services/health_service.cc
  services/key_service.cc
  services/rpc_server.cc
  system/folder_watch.cc
  system/listener.cc
  system/process.cc
  system/reactor.cc
  system/socket.cc
  ${health}.grpc.pb.cc
  ${health}.pb.cc)
# One batch: each further one would spend most of its time on gRPC's headers again.
set_target_properties(pqkx_server PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
# It needs the kernel's tcp.h, which clashes with the C library's.
set_source_files_properties(system/socket.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(pqkx_server PUBLIC ${PROJECT_SOURCE_DIR})
target_include_directories(pqkx_server SYSTEM PRIVATE ${PROJECT_BINARY_DIR})
target_link_libraries(pqkx_server
  PUBLIC pqkx::client
  PRIVATE pqkx_rpc ${GRPC_REFLECTION} Boost::headers prometheus-cpp::pull spdlog::spdlog)

add_executable(pqkxd main.cc)
target_link_libraries(pqkxd PRIVATE pqkx_server CLI11::CLI11 spdlog::spdlog)
# CLI11 is slow to compile. Not -O0: the linker may keep this file's copies of the standard
# library's templates for the whole program.
target_compile_options(pqkxd PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)
