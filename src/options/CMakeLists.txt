find_package(tomlplusplus REQUIRED GLOBAL)

lockstep_layer(options PUBLIC lockstep_data PRIVATE tomlplusplus::tomlplusplus)
