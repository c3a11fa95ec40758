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
set_target_properties(pqkx-gateway PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
# Beast is slow to compile, and TLS's handshake takes the time. Not -O0: the linker may keep this
# program's copies of the standard library's templates for the libraries too.
target_compile_options(pqkx-gateway PRIVATE $<$<NOT:$<CONFIG:Debug,Sanitize>>:-O1>)
