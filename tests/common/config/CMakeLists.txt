pqkx_add_test(config_test config_test.cc LINK pqkx_common)
