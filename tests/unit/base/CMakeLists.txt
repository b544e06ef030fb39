warmroute_tests(base warmroute_async)
