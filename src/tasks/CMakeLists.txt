lockstep_layer(tasks PUBLIC lockstep_train PRIVATE utf8proc::utf8proc)
