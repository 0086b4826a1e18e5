if(LOCKSTEP_MPI_PREFIX)
  set(mpirun ${LOCKSTEP_MPI_PREFIX}/bin/mpirun)
else()
  set(mpirun ${MPIEXEC_EXECUTABLE})
endif()

lockstep_layer(launch PUBLIC lockstep_collective PRIVATE ${CMAKE_DL_LIBS})
target_compile_definitions(lockstep_launch PRIVATE LOCKSTEP_MPIRUN="${mpirun}" LOCKSTEP_MPI_LIBRARY="${mpi_library}")
