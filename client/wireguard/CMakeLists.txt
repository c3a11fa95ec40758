add_library(pqkx_wireguard STATIC
  inspector.cc
  keeper.cc
  metrics_file.cc
  static_key.cc
  tunnels.cc
  wg.cc)
target_link_libraries(pqkx_wireguard PUBLIC pqkx_follower PRIVATE pqkx_output)
