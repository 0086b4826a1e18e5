lockstep_layer(graph PUBLIC lockstep_data lockstep_store)
