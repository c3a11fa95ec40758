pqkx_add_test(config_test config_test.cc proxy_test.cc token_test.cc LINK pqkx_common)
pqkx_add_test(names_test names_test.cc LINK pqkx_common)
