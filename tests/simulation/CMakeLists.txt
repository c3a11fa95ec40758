pqkx_add_test(simulation_test
  apps_test.cc
  chain_test.cc
  channel.cc
  connection.cc
  faults_test.cc
  hub.cc
  identity_test.cc
  instant_test.cc
  key_store_test.cc
  lasting_test.cc
  links_test.cc
  local_store_test.cc
  managed_fleet.cc
  members_test.cc
  network.cc
  node_test.cc
  open_trees_test.cc
  peer_files_test.cc
  pretend_etcd.cc
  push_faults_test.cc
  push_test.cc
  registry_test.cc
  replica_carry_test.cc
  replica_restore_test.cc
  replica_suspension_test.cc
  replica_trees_test.cc
  replica_trials_test.cc
  replicas_test.cc
  rotate_now_test.cc
  rotation_test.cc
  suspension_test.cc
  system_random.cc
  tasks_test.cc
  tree_rules_test.cc
  upkeep_test.cc
  served_test.cc
  waiting_test.cc
  world.cc
  LINK pqkx_replica pqkx_rpc pqkx_state)
target_link_options(simulation_test PRIVATE LINKER:--wrap=RAND_priv_bytes_ex)
set_target_properties(simulation_test PROPERTIES UNITY_BUILD ON)
# It takes longer than all the others together, so it starts first.
set_tests_properties(simulation_test PROPERTIES COST 1 TIMEOUT 1800)
