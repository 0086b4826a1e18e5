lockstep_layer(graph PUBLIC lockstep_formats)
