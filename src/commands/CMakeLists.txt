lockstep_layer(commands PUBLIC lockstep_tasks)
