find_package(Threads REQUIRED GLOBAL)

lockstep_layer(text
  PUBLIC lockstep_formats
  PRIVATE Threads::Threads utf8proc::utf8proc)
