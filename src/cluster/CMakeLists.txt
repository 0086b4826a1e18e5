find_package(MPI REQUIRED COMPONENTS CXX GLOBAL)

# link.cpp loads the MPI library at run time, and says why.
lockstep_layer(cluster PUBLIC lockstep_base PRIVATE ${CMAKE_DL_LIBS})
target_include_directories(lockstep_cluster SYSTEM PRIVATE ${MPI_CXX_INCLUDE_DIRS})
target_compile_options(lockstep_cluster PRIVATE -fopenmp-simd)
set_source_files_properties(link.cpp PROPERTIES
  COMPILE_DEFINITIONS "OMPI_SKIP_MPICXX;LOCKSTEP_MPI_LIBRARY=\"${MPI_mpi_LIBRARY}\"")
set_source_files_properties(mpirun_call.cpp PROPERTIES COMPILE_DEFINITIONS LOCKSTEP_MPIRUN="${MPIEXEC_EXECUTABLE}")
