find_package(GTest REQUIRED)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support_sources})
set_source_files_properties(support/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(test_support PRIVATE LOCKSTEP_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_compile_options(test_support PUBLIC ${LOCKSTEP_WARNINGS} PRIVATE -O0)
target_link_libraries(test_support PUBLIC lockstep_io GTest::gmock)

add_custom_target(tests)

# Each test program adds the tests that it skipped to this file (support/main.cpp), and ctest ends by printing it.
set(not_run ${PROJECT_BINARY_DIR}/not_run.txt)
set(not_built "")
if(NOT LOCKSTEP_CUDA)
  set(not_built "  gpu_test: this build has no CUDA, so the GPU path ran only on the stand-in device\n")
endif()
file(WRITE ${not_run}.in "C++ tests that did not run here:\n${not_built}")
file(WRITE ${PROJECT_BINARY_DIR}/CTestCustom.cmake
  "set(ENV{LOCKSTEP_NOT_RUN} \"${not_run}\")\n"
  "set(CTEST_CUSTOM_PRE_TEST \"cp '${not_run}.in' '${not_run}'\")\n"
  "set(CTEST_CUSTOM_POST_TEST \"cat '${not_run}'\")\n")

# One program a layer, from tests/<layer>/*_test.cpp. A folder that needs more has a CMakeLists.txt of its own too.
# tests/data holds recorded files, so the tests of src/data are in tests/readers.
foreach(layer IN LISTS LOCKSTEP_LAYERS)
  string(REPLACE data readers folder ${layer})
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*_test.cpp)
  if(NOT sources)
    continue()
  endif()
  add_executable(${layer}_test ${sources})
  target_link_libraries(${layer}_test PRIVATE lockstep_${layer} test_support)
  lockstep_compile_by_folder(${layer}_test ${sources})
  if(layer IN_LIST LOCKSTEP_HOST_LAYERS)
    target_compile_options(${layer}_test PRIVATE -O0)
  else()
    target_precompile_headers(${layer}_test REUSE_FROM lockstep_torch_header)
  endif()
  add_dependencies(tests ${layer}_test)
  add_test(NAME ${layer} COMMAND ${layer}_test --gtest_brief=1)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endforeach()

add_subdirectory(fuzz)
add_subdirectory(gpu)
