find_package(fmt REQUIRED GLOBAL)
find_package(nlohmann_json REQUIRED GLOBAL)
find_package(Threads REQUIRED GLOBAL)
find_package(utf8proc REQUIRED GLOBAL)
find_library(XXHASH_LIBRARY xxhash REQUIRED)

lockstep_layer(base
  PUBLIC fmt::fmt Threads::Threads
  PRIVATE nlohmann_json::nlohmann_json utf8proc::utf8proc ${XXHASH_LIBRARY})

configure_file(version.h.in ${PROJECT_BINARY_DIR}/generated/base/version.h)
target_include_directories(lockstep_base PUBLIC ${PROJECT_BINARY_DIR}/generated)
