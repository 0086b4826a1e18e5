lockstep_layer(program PUBLIC lockstep_serve)

# The one library behind the program, the Python module and users' programs.
add_library(lockstep_library SHARED)
add_library(Lockstep::lockstep ALIAS lockstep_library)
set_target_properties(lockstep_library PROPERTIES
  OUTPUT_NAME lockstep
  LINKER_LANGUAGE CXX
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_include_directories(lockstep_library PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(lockstep_library PUBLIC nlohmann_json::nlohmann_json PRIVATE lockstep_program)
target_sources(lockstep_library PRIVATE $<TARGET_OBJECTS:lockstep_api> $<TARGET_OBJECTS:lockstep_program>)
target_link_options(lockstep_library PRIVATE
  LINKER:--no-undefined LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
