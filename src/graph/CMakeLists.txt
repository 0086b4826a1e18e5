lockstep_layer(graph PUBLIC lockstep_data lockstep_store PRIVATE utf8proc::utf8proc)
