pqkx_add_test(server_test connection_table_test.cc daemon_test.cc key_store_test.cc limits_test.cc
              LINK pqkx_server pqkx_test_noisy)
