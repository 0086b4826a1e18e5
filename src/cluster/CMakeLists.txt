set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS CXX GLOBAL)

lockstep_layer(cluster PUBLIC lockstep_base PRIVATE MPI::MPI_CXX)
target_compile_options(lockstep_cluster PRIVATE -fopenmp-simd)
set_source_files_properties(mpirun.cpp PROPERTIES COMPILE_DEFINITIONS LOCKSTEP_MPIRUN="${MPIEXEC_EXECUTABLE}")
