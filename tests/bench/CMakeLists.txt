find_package(benchmark REQUIRED)

add_executable(core_benchmark core_benchmark.cc)
target_link_libraries(core_benchmark PRIVATE pqkx_test_kernels benchmark::benchmark)

add_executable(compare_kems peers/compare_kems.cc)
target_include_directories(compare_kems PRIVATE ..)
target_link_libraries(compare_kems PRIVATE pqkx::core ${CMAKE_DL_LIBS})

if(PQKX_PROGRAMS)
  add_subdirectory(daemon)
  add_subdirectory(handshake)
endif()
