add_library(pqkx_wireguard STATIC
  control_socket.cc
  device.cc
  inspector.cc
  keeper.cc
  kernel.cc
  link_events.cc
  metrics_file.cc
  static_key.cc
  tunnel_list.cc
  tunnels.cc
  userspace.cc)
target_link_libraries(pqkx_wireguard PUBLIC pqkx_follower PRIVATE pqkx_output)
pqkx_optimise_lightly(pqkx_wireguard)
