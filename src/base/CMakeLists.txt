find_package(fmt REQUIRED GLOBAL)
find_package(Threads REQUIRED GLOBAL)
find_library(XXHASH_LIBRARY xxhash REQUIRED)

lockstep_layer(base PUBLIC fmt::fmt Threads::Threads PRIVATE ${XXHASH_LIBRARY})
