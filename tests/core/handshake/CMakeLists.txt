pqkx_add_test(handshake_test
  handshake_test.cc
  key_tree_test.cc
  keys_test.cc
  rotation_test.cc
  transcripts_test.cc
  LINK pqkx_test_noisy)
