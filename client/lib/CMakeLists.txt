add_library(pqkx_client STATIC
  address.cc
  connection.cc
  local_client.cc
  rpc/channel.cc
  rpc/event_loop.cc
  rpc/handshake_call.cc
  rpc/handshake_stream.cc
  rpc/initiator.cc
  rpc/link.cc
  rpc/local_channel.cc
  rpc/parse.cc
  rpc/status.cc
  rpc/wire.cc)
add_library(pqkx::client ALIAS pqkx_client)
set_target_properties(pqkx_client PROPERTIES EXPORT_NAME client)
target_include_directories(pqkx_client
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
         $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(pqkx_client PUBLIC pqkx::core PRIVATE pqkx_proto)

# The headers in rpc/, which show gRPC's types. For the daemon and the tests; never installed.
add_library(pqkx_rpc INTERFACE)
target_include_directories(pqkx_rpc INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(pqkx_rpc INTERFACE pqkx::client pqkx_proto)

add_subdirectory(config)
