warmroute_tests(kv warmroute_kv)
