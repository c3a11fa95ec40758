find_package(fmt REQUIRED GLOBAL)
find_package(nlohmann_json REQUIRED GLOBAL)
find_library(PQKX_LIBSODIUM sodium REQUIRED)

add_library(pqkx_output STATIC base64.cc figures.cc json.cc table.cc)
target_include_directories(pqkx_output PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_link_libraries(pqkx_output PUBLIC pqkx_common fmt::fmt nlohmann_json::nlohmann_json
                      PRIVATE ${PQKX_LIBSODIUM})
pqkx_optimise_lightly(pqkx_output)
