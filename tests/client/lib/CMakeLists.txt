pqkx_add_test(client_test
  address_test.cc
  connection_test.cc
  event_loop_test.cc
  local_client_test.cc
  parse_test.cc
  wire_test.cc
  LINK pqkx::client pqkx_rpc pqkx_test_noisy)
# Parsing gRPC's headers is most of the work.
set_target_properties(client_test PROPERTIES UNITY_BUILD ON)
