find_package(tomlplusplus REQUIRED GLOBAL)

lockstep_layer(options PUBLIC lockstep_formats PRIVATE tomlplusplus::tomlplusplus)
