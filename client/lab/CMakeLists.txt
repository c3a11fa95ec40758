find_package(Threads REQUIRED)

# All that pqkx itself has of the lab: percentiles, and the links that its help lists.
add_library(pqkx_lab_basics STATIC emulated_link.cc statistics.cc)
target_link_libraries(pqkx_lab_basics PUBLIC pqkx_common pqkx_output PRIVATE Boost::headers)

add_library(pqkx_lab STATIC
  arith_bench.cc
  csv.cc
  data_plan.cc
  environment.cc
  footprint.cc
  handshake_bench.cc
  kem_bench.cc
  packet_link.cc
  papers/evidence.cc
  papers/fmma.cc
  papers/mlwr.cc
  papers/ntru_robust.cc
  papers/papers.cc
  papers/pi_study.cc
  papers/usability_thesis.cc
  private_network.cc
  relay.cc
  report/canvas.cc
  report/charts.cc
  report/choice.cc
  report/comparison.cc
  report/figures.cc
  report/html.cc
  report/page.cc
  result_file.cc
  sampling.cc
  series.cc
  sheets.cc
  sign_bench.cc
  tally.cc)
target_include_directories(pqkx_lab PUBLIC ${PROJECT_SOURCE_DIR}/core)
target_link_libraries(pqkx_lab PUBLIC pqkx::client pqkx_lab_basics PRIVATE Threads::Threads)

add_executable(pqkx-lab program/bench.cc program/main.cc program/report.cc program/session.cc)
target_link_libraries(pqkx-lab PRIVATE pqkx_cli_frame pqkx_lab)

# The first replaces operator new, which only a program that measures a footprint should link.
# The second has the kernel's headers, which clash with libc's. The third is alone in needing Asio.
set_source_files_properties(footprint.cc private_network.cc relay.cc
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

if(PQKX_HISTORIC)
  set_source_files_properties(sign_bench.cc PROPERTIES COMPILE_DEFINITIONS PQKX_HISTORIC)
endif()
pqkx_optimise_lightly(pqkx_lab pqkx_lab_basics pqkx-lab)
