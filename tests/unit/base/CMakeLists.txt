warmroute_tests(base warmroute_base)
