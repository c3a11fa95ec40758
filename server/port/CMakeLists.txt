target_sources(pqkx_server PRIVATE
  connection_table.cc
  exchange_service.cc
  memory_guard.cc
  peer_port.cc
  port_guard.cc
  proxy_lobby.cc
  responder_stream.cc)
