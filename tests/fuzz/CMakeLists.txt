# libFuzzer targets. Only the build that `run` makes can link them.
function(pqkx_add_fuzzer name library)
  if(TARGET ${library})
    add_executable(${name}_fuzzer EXCLUDE_FROM_ALL ${name}_fuzzer.cc)
    target_link_libraries(${name}_fuzzer PRIVATE ${library})
    target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  endif()
endfunction()

pqkx_add_fuzzer(alice pqkx::core)
pqkx_add_fuzzer(bob pqkx::core)
pqkx_add_fuzzer(kem pqkx::core)
pqkx_add_fuzzer(config pqkx_common)
pqkx_add_fuzzer(result pqkx_lab)
