find_package(Threads REQUIRED GLOBAL)

lockstep_layer(text
  PUBLIC lockstep_data lockstep_store
  PRIVATE Threads::Threads utf8proc::utf8proc)
