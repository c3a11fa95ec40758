# What the daemon and its clients share. Its libraries are installed, since pqkx::client needs it.
find_package(absl REQUIRED GLOBAL)
find_package(Boost 1.74 REQUIRED CONFIG GLOBAL)
find_package(CLI11 REQUIRED)
find_package(tomlplusplus REQUIRED GLOBAL)

# Files, and what people type.
add_library(pqkx_common STATIC
  config/accounts.cc
  config/address_range.cc
  config/apps.cc
  config/duration.cc
  config/file_follower.cc
  config/files.cc
  config/identity_file.cc
  config/invitations.cc
  config/joining_names.cc
  config/names.cc
  config/path_watcher.cc
  config/paths.cc
  config/peer_file.cc
  config/peer_settings.cc
  config/peer_store.cc
  config/peer_table.cc
  config/pem.cc
  config/plain_text.cc
  config/private_file.cc
  config/provisional_identity.cc
  config/push_account.cc
  config/pushed_values.cc
  config/received_push.cc
  config/record_files.cc
  config/scheme_list.cc
  config/settings.cc
  config/token.cc
  config/toml_reader.cc
  config/volatile_file.cc
  net/address.cc
  net/proxy_header.cc
  process/protect_secrets.cc)
set_target_properties(pqkx_common PROPERTIES EXPORT_NAME common)
target_include_directories(pqkx_common
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
         $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>
         $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(pqkx_common
  PUBLIC pqkx::core
  PRIVATE "$<BUILD_INTERFACE:absl::strings;absl::time;Boost::headers;tomlplusplus::tomlplusplus>")
# Applications that link pqkx::client use only these two. Apart from the rest, they need none of those.
set_source_files_properties(config/paths.cc net/address.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# What needs no socket, file or clock, and so also runs in the simulation.
add_library(pqkx_exchange STATIC
  async/executor.cc
  exchange/call.cc
  exchange/handshake_call.cc
  exchange/initiator.cc
  exchange/next_offer.cc
  exchange/patience.cc
  exchange/peer_connection.cc)
set_target_properties(pqkx_exchange PROPERTIES EXPORT_NAME exchange)
target_link_libraries(pqkx_exchange PUBLIC pqkx_common)

add_library(pqkx_net STATIC
  async/boot_clock.cc
  net/reactor.cc
  net/resolver.cc
  net/socket.cc
  net/tcp_dial.cc
  net/tcp_info.cc)
# It needs the kernel's tcp.h, which clashes with the C library's.
set_source_files_properties(net/tcp_info.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_target_properties(pqkx_net PROPERTIES EXPORT_NAME net)
target_link_libraries(pqkx_net PUBLIC pqkx_exchange PRIVATE $<BUILD_INTERFACE:Boost::headers>)

add_library(pqkx_rpc STATIC
  http2/client_connection.cc
  http2/dialer.cc
  http2/grpc_headers.cc
  http2/grpc_session.cc
  http2/session_memory.cc
  rpc/admin_wire.cc
  rpc/event_loop.cc
  rpc/local_channel.cc
  rpc/parse.cc
  rpc/payloads.cc
  rpc/queue.cc
  rpc/registry_client.cc
  rpc/status.cc
  rpc/wire.cc)
set_target_properties(pqkx_rpc PROPERTIES EXPORT_NAME rpc)
target_link_libraries(pqkx_rpc PUBLIC pqkx_net pqkx_proto)
pqkx_optimise_lightly(pqkx_common)

# For the programs alone.
add_library(pqkx_command_line STATIC cli/command_line.cc)
target_link_libraries(pqkx_command_line PUBLIC pqkx_common PRIVATE CLI11::CLI11)
pqkx_optimise_lightly(pqkx_command_line)
