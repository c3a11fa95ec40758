add_library(pqkx_client STATIC connection.cc local_client.cc)
add_library(pqkx::client ALIAS pqkx_client)
set_target_properties(pqkx_client PROPERTIES EXPORT_NAME client)
target_include_directories(pqkx_client
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
         $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(pqkx_client PUBLIC pqkx::core pqkx_common PRIVATE pqkx_rpc)
pqkx_optimise_lightly(pqkx_client)
