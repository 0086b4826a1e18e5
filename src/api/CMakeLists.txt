lockstep_layer(api PUBLIC lockstep_commands)
