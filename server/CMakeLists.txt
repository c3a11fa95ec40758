find_package(Boost 1.74 REQUIRED CONFIG)
find_package(OpenSSL REQUIRED COMPONENTS SSL)
find_package(prometheus-cpp REQUIRED CONFIG)
find_package(spdlog REQUIRED)
find_package(SQLite3 REQUIRED)
find_library(GRPC_REFLECTION grpc++_reflection REQUIRED)

set(grpc_version ${PQKX_GRPC_grpc++_VERSION})
if(grpc_version VERSION_GREATER_EQUAL 1.52 AND grpc_version VERSION_LESS 1.65)
  # See rpc/socket_intake.h.
  message(FATAL_ERROR "pqkxd needs gRPC 1.51, or 1.65 or later, but this is ${grpc_version}")
endif()

set(health ${CMAKE_CURRENT_BINARY_DIR}/rpc/health)
add_custom_command(
  OUTPUT ${health}.pb.h ${health}.pb.cc ${health}.grpc.pb.h ${health}.grpc.pb.cc
  COMMAND ${PROTOC} --cpp_out=${PROJECT_BINARY_DIR} --grpc_out=${PROJECT_BINARY_DIR}
          --plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN} server/rpc/health.proto
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  DEPENDS rpc/health.proto)
set(records ${CMAKE_CURRENT_BINARY_DIR}/replica/records)
set(etcd ${CMAKE_CURRENT_BINARY_DIR}/etcd/etcd)
add_custom_command(
  OUTPUT ${records}.pb.h ${records}.pb.cc ${etcd}.pb.h ${etcd}.pb.cc
  COMMAND ${PROTOC} --cpp_out=${PROJECT_BINARY_DIR} server/replica/records.proto server/etcd/etcd.proto
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  DEPENDS replica/records.proto etcd/etcd.proto)
# On its own, so that the linter can have the headers without building every library first.
add_custom_target(pqkx_server_stubs DEPENDS ${health}.pb.h ${records}.pb.h)

# The rules. tests/server/node_purity checks that they use no gRPC, socket, file or clock.
add_library(pqkx_node STATIC
  node/allow_list.cc
  node/app_table.cc
  node/audit.cc
  node/clone_watch.cc
  node/enrolment.cc
  node/instant_keys.cc
  node/key_api.cc
  node/key_batch.cc
  node/key_counts.cc
  node/key_watch.cc
  node/link_budget.cc
  node/members.cc
  node/node.cc
  node/open_trees.cc
  node/pacer.cc
  node/pair_trees.cc
  node/peer.cc
  node/push_receiver.cc
  node/push_sender.cc
  node/rotating_key.cc
  node/rotation_caller.cc
  node/rotation_chain.cc
  node/registry.cc
  node/responder_session.cc
  node/sealed_messages.cc
  node/served.cc
  node/stream_table.cc
  node/waiting_list.cc
  node/tree_rules.cc
  store/handover.cc
  store/held_trees.cc
  store/local_claims.cc
  store/local_store.cc
  store/own_trees.cc
  store/waiting_keys.cc
  store/write_queue.cc)
target_link_libraries(pqkx_node PUBLIC pqkx_exchange)

# The state folder, and the spool.
add_library(pqkx_state STATIC
  store/database.cc
  store/folder_registry.cc
  store/journal_file.cc
  store/public_key_folder.cc
  store/push_folder.cc
  store/spool.cc)
target_link_libraries(pqkx_state PUBLIC pqkx_node SQLite::SQLite3 PRIVATE spdlog::spdlog)

# How replicas act as one host. They see etcd through an interface, and also run in the simulation.
add_library(pqkx_replica STATIC
  replica/carrier.cc
  replica/claim_count.cc
  replica/claiming.cc
  replica/cluster.cc
  replica/etcd_registry.cc
  replica/etcd_store.cc
  replica/key_ring.cc
  replica/key_sharing.cc
  replica/leases.cc
  replica/ledger.cc
  replica/mac.cc
  replica/outbox.cc
  replica/pair_records.cc
  replica/restore_guard.cc
  replica/ring_keeper.cc
  replica/rotations.cc
  replica/shared_trees.cc
  replica/tree_sweeper.cc
  replica/upkeep.cc
  ${etcd}.pb.cc
  ${records}.pb.cc)
add_dependencies(pqkx_replica pqkx_server_stubs)
target_include_directories(pqkx_replica SYSTEM PUBLIC ${PROJECT_BINARY_DIR})
target_link_libraries(pqkx_replica PUBLIC pqkx_node PkgConfig::PQKX_GRPC PRIVATE Boost::headers)

add_library(pqkx_server STATIC
  daemon.cc
  rpc/admin_service.cc
  rpc/health_service.cc
  rpc/key_service.cc
  rpc/loop.cc
  rpc/rpc_server.cc
  system/app_reloader.cc
  system/app_sockets.cc
  system/caller_address.cc
  system/fair_queue.cc
  system/listener.cc
  system/membership.cc
  system/metrics.cc
  system/process.cc
  system/reloader.cc
  system/scheduler.cc
  system/status_metrics.cc
  ${health}.grpc.pb.cc
  ${health}.pb.cc)
target_link_libraries(pqkx_server
  PUBLIC pqkx_state pqkx_net
  PRIVATE pqkx_rpc ${GRPC_REFLECTION} Boost::headers prometheus-cpp::pull spdlog::spdlog)
target_include_directories(pqkx_server SYSTEM PUBLIC ${PROJECT_BINARY_DIR})
if(PQKX_SMALL)
  target_sources(pqkx_server PRIVATE system/no_replication.cc)
  set_target_properties(pqkx_replica PROPERTIES EXCLUDE_FROM_ALL ON)
else()
  target_sources(pqkx_server PRIVATE etcd/etcd_client.cc etcd/open_replica.cc etcd/tls.cc)
  target_link_libraries(pqkx_server PUBLIC pqkx_replica PRIVATE OpenSSL::SSL)
endif()
add_subdirectory(port)

add_executable(pqkxd main.cc)
target_link_libraries(pqkxd PRIVATE pqkx_server pqkx_command_line spdlog::spdlog)

# In a batch of sources, GCC takes a lambda in a coroutine for a header's misuse of a local type.
target_compile_options(pqkx_replica PUBLIC $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
pqkx_optimise_lightly(pqkx_replica pqkx_server pqkx_state pqkxd)
