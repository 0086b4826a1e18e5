if(LOCKSTEP_MPI_PREFIX)
  set(mpirun ${LOCKSTEP_MPI_PREFIX}/bin/mpirun)
else()
  set(mpirun ${MPIEXEC_EXECUTABLE})
endif()

lockstep_layer(launch PUBLIC lockstep_collective)
target_compile_definitions(lockstep_launch PRIVATE LOCKSTEP_MPIRUN="${mpirun}")
