cmake_minimum_required(VERSION 3.25)
project(Lockstep VERSION 0.1.0 LANGUAGES CXX)

option(LOCKSTEP_TESTS "Configure the tests (target: tests)" ${PROJECT_IS_TOP_LEVEL})

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
# One flag for libraries and programs alike, so that they can share a precompiled header.
add_compile_options(-fPIC)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# The program runs with no environment activated.
list(TRANSFORM CMAKE_PREFIX_PATH APPEND /lib OUTPUT_VARIABLE CMAKE_BUILD_RPATH)

include(cmake/layers.cmake)

foreach(layer IN LISTS LOCKSTEP_LAYERS)
  add_subdirectory(src/${layer})
endforeach()

add_subdirectory(cli)
include(cmake/install.cmake)
add_subdirectory(bench EXCLUDE_FROM_ALL)

if(LOCKSTEP_TESTS)
  enable_testing()
  add_subdirectory(tests EXCLUDE_FROM_ALL)
endif()
