# The Python package, as a client of an installed Lockstep. `cmake --install` puts it in <prefix>/lockstep.
cmake_minimum_required(VERSION 3.25)
project(LockstepPython LANGUAGES CXX)

set(LOCKSTEP_MODULE_RPATH "$ORIGIN/lib" CACHE STRING "Where the installed module finds liblockstep.so")
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

find_package(Lockstep REQUIRED)
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind 2 CONFIG REQUIRED)

nanobind_add_module(_native NB_DOMAIN lockstep NB_SUPPRESS_WARNINGS native.cpp)
target_compile_options(_native PRIVATE -Wall -Wextra -Wno-missing-field-initializers)
target_link_libraries(_native PRIVATE Lockstep::lockstep)
set_target_properties(_native PROPERTIES INSTALL_RPATH ${LOCKSTEP_MODULE_RPATH})

install(TARGETS _native LIBRARY DESTINATION lockstep)
install(DIRECTORY lockstep DESTINATION . PATTERN __pycache__ EXCLUDE)
