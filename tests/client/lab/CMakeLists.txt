pqkx_add_test(lab_test
  arith_test.cc
  choice_test.cc
  environment_test.cc
  kem_bench_test.cc
  emulated_link_test.cc
  papers_test.cc
  report_test.cc
  result_file_test.cc
  statistics_test.cc
  LINK pqkx_lab nlohmann_json::nlohmann_json)
