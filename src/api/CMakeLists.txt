lockstep_layer(api PUBLIC lockstep_tasks)

configure_file(version.h.in ${PROJECT_BINARY_DIR}/generated/api/version.h)
target_include_directories(lockstep_api PRIVATE ${PROJECT_BINARY_DIR}/generated)
