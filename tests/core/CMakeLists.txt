pqkx_add_test(schemes_test
  schemes/classical_test.cc
  schemes/every_kem_test.cc
  schemes/ml_kem_test.cc
  schemes/papers_test.cc
  schemes/rivals_test.cc
  schemes/x_wing_test.cc
  LINK pqkx_test_noisy)

if(PQKX_HISTORIC)
  pqkx_add_test(historic_test schemes/historic/answers_test.cc schemes/historic/noise_test.cc
    schemes/historic/sidh_test.cc)
  target_include_directories(historic_test PRIVATE ${PROJECT_SOURCE_DIR}/core)
endif()

pqkx_add_test(kernels_test arith_test.cc curve/limbs_test.cc curve/x25519_test.cc kernels_test.cc
  LINK pqkx_test_kernels)
pqkx_add_for_each_backend(kernels_test curve/probe.cc)
target_include_directories(kernels_test PRIVATE ${PROJECT_SOURCE_DIR}/core)

foreach(backend IN LISTS PQKX_BACKENDS)
  if(PQKX_${backend}_FLAGS)
    add_test(NAME ${backend}_stays_in_its_namespace COMMAND_EXPAND_LISTS
      COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/backend_symbols ${CMAKE_NM} ${backend}
              $<TARGET_OBJECTS:pqkx_core_${backend}>)
  endif()
endforeach()

add_subdirectory(handshake)
