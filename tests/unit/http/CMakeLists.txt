warmroute_tests(http warmroute_http)
