find_package(MPI REQUIRED COMPONENTS CXX GLOBAL)

set(LOCKSTEP_MPI_PREFIX "" CACHE STRING "For a package: where Open MPI will be, from the folder of liblockstep.so")
if(LOCKSTEP_MPI_PREFIX)
  set(mpi_library ${LOCKSTEP_MPI_PREFIX}/lib/libmpi.so.40)
else()
  set(mpi_library ${MPI_mpi_LIBRARY})
endif()
set(mpi_library ${mpi_library} PARENT_SCOPE)  # The launch layer finds PMIx beside it.

# communicator.cpp loads the MPI library at run time, and says why.
lockstep_layer(collective PUBLIC lockstep_io PRIVATE ${CMAKE_DL_LIBS})
target_include_directories(lockstep_collective SYSTEM PRIVATE ${MPI_CXX_INCLUDE_DIRS})
target_compile_options(lockstep_collective PRIVATE -fopenmp-simd)
set_source_files_properties(communicator.cpp PROPERTIES
  COMPILE_DEFINITIONS "OMPI_SKIP_MPICXX;LOCKSTEP_MPI_LIBRARY=\"${mpi_library}\"")
