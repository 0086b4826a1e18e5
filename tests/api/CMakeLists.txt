add_dependencies(api_test lockstep)
