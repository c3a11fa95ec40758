set(reflection ${CMAKE_CURRENT_BINARY_DIR}/reflection)
add_custom_command(
  OUTPUT ${reflection}.pb.h ${reflection}.pb.cc
  COMMAND ${PROTOC} --cpp_out=${PROJECT_BINARY_DIR} server/port/reflection.proto
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  DEPENDS reflection.proto)
add_custom_target(pqkx_port_stubs DEPENDS ${reflection}.pb.h)
add_dependencies(pqkx_server_stubs pqkx_port_stubs)
add_dependencies(pqkx_server pqkx_port_stubs)

target_sources(pqkx_server PRIVATE
  connection_table.cc
  methods.cc
  peer_port.cc
  port_connection.cc
  proxy_lobby.cc
  reflection.cc
  ${reflection}.pb.cc)
# protoc gives each file's static tables the same names.
set_source_files_properties(${reflection}.pb.cc TARGET_DIRECTORY pqkx_server
  PROPERTIES GENERATED ON SKIP_UNITY_BUILD_INCLUSION ON)
