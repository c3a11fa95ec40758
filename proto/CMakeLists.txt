include(${PROJECT_SOURCE_DIR}/cmake/Grpc.cmake)
find_program(PROTOC protoc REQUIRED)
find_program(GRPC_CPP_PLUGIN grpc_cpp_plugin REQUIRED)

add_library(pqkx_proto STATIC)
set_target_properties(pqkx_proto PROPERTIES EXPORT_NAME proto)
target_include_directories(pqkx_proto SYSTEM PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}>)
target_link_libraries(pqkx_proto PUBLIC PkgConfig::PQKX_GRPC)

foreach(name exchange keys admin)
  set(stem ${CMAKE_CURRENT_BINARY_DIR}/pqkx/v1/${name})
  add_custom_command(
    OUTPUT ${stem}.pb.h ${stem}.pb.cc ${stem}.grpc.pb.h ${stem}.grpc.pb.cc
    COMMAND ${PROTOC} --cpp_out=${CMAKE_CURRENT_BINARY_DIR} --grpc_out=${CMAKE_CURRENT_BINARY_DIR}
            --plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN} pqkx/v1/${name}.proto
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    DEPENDS pqkx/v1/${name}.proto)
  target_sources(pqkx_proto PRIVATE ${stem}.pb.cc ${stem}.grpc.pb.cc)
  # protoc gives each file's static tables the same names.
  set_source_files_properties(${stem}.pb.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endforeach()
pqkx_optimise_lightly(pqkx_proto)
