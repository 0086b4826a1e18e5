lockstep_layer(data PUBLIC lockstep_io PRIVATE utf8proc::utf8proc)
