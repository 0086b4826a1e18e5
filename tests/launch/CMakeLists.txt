# The program that the tests run on several workers. Its scenarios are in worker/.
file(GLOB sources CONFIGURE_DEPENDS worker/*.cpp)
add_executable(cluster_worker ${sources})
target_link_libraries(cluster_worker PRIVATE lockstep_launch)
target_compile_options(cluster_worker PRIVATE ${LOCKSTEP_WARNINGS} -O1)

add_dependencies(launch_test cluster_worker)
target_sources(launch_test PRIVATE process.cpp)
set_source_files_properties(process.cpp TARGET_DIRECTORY launch_test PROPERTIES
  SKIP_PRECOMPILE_HEADERS ON
  COMPILE_DEFINITIONS "WORKER=\"${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/cluster_worker\";MPIRUN=\"${MPIEXEC_EXECUTABLE}\"")
