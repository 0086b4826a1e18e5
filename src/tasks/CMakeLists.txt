lockstep_layer(tasks PUBLIC lockstep_train)
