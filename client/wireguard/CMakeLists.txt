add_library(pqkx_wireguard STATIC
  base64.cc
  inspector.cc
  keeper.cc
  metrics_file.cc
  static_key.cc
  subprocess.cc
  tunnels.cc
  wg.cc)
target_link_libraries(pqkx_wireguard PUBLIC pqkx_follower PRIVATE fmt::fmt)
