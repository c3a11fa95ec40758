find_package(OpenSSL REQUIRED COMPONENTS SSL)

add_executable(pqkx-gateway
  configuration.cc
  etsi.cc
  http.cc
  main.cc
  server.cc
  settings.cc
  skip.cc
  tls.cc)
target_link_libraries(pqkx-gateway PRIVATE pqkx_cli_frame Boost::headers OpenSSL::SSL)
pqkx_optimise_lightly(pqkx-gateway)
