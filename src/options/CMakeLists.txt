find_package(tomlplusplus REQUIRED GLOBAL)

lockstep_layer(options PUBLIC lockstep_io PRIVATE tomlplusplus::tomlplusplus)
