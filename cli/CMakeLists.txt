add_executable(lockstep main.cpp)
target_compile_options(lockstep PRIVATE ${LOCKSTEP_WARNINGS})
target_link_libraries(lockstep PRIVATE Lockstep::lockstep)
