find_package(GTest REQUIRED)
find_package(nlohmann_json REQUIRED)

add_library(pqkx_test_support STATIC support/nist_kat.cc support/vectors.cc)
target_include_directories(pqkx_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_options(pqkx_test_support PUBLIC -O0) # Tests take longer to compile than to run.
target_link_libraries(pqkx_test_support PUBLIC pqkx::core GTest::gmock
                      PRIVATE nlohmann_json::nlohmann_json)

# pqkx_add_test(NAME SOURCES... [LINK LIBRARIES...]): one GoogleTest program.
function(pqkx_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" LINK)
  add_executable(${name} ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PRIVATE pqkx_test_support GTest::gmock_main ${arg_LINK})
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES TIMEOUT 600)
endfunction()

if(PQKX_PROGRAMS)
  add_subdirectory(simulation) # It is the longest to compile, and Ninja starts in this order.
endif()
add_subdirectory(core)
add_subdirectory(constant_time)
if(neon IN_LIST PQKX_BACKENDS)
  add_subdirectory(bench/arm)
endif()
add_subdirectory(fuzz)
if(PQKX_PROGRAMS)
  add_subdirectory(client)
  add_subdirectory(common)
  add_subdirectory(server)
  add_subdirectory(sanitize)
endif()
