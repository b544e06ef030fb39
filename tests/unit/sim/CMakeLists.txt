warmroute_tests(sim warmroute_sim)
