# `cmake --install`: bin/lockstep, lib/liblockstep.so, include/lockstep/, and the files for find_package(Lockstep).
# The library starts the program by that relative path, so the folders' names are fixed.
include(CMakePackageConfigHelpers)

# The libraries that these were built with stay where they are.
set_target_properties(lockstep PROPERTIES INSTALL_RPATH "$ORIGIN/../lib;${CMAKE_BUILD_RPATH}")
set_target_properties(lockstep_library PROPERTIES INSTALL_RPATH "$ORIGIN;${CMAKE_BUILD_RPATH}")
# In the build folder too. CMake would pad its own path there with empty entries, which mean the working folder.
set_target_properties(lockstep lockstep_library PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)
set_target_properties(lockstep_library PROPERTIES EXPORT_NAME lockstep)
target_compile_features(lockstep_library INTERFACE cxx_std_20)

install(TARGETS lockstep RUNTIME DESTINATION bin)
install(TARGETS lockstep_library EXPORT LockstepTargets LIBRARY DESTINATION lib INCLUDES DESTINATION include)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/lockstep DESTINATION include)

find_package(nlohmann_json REQUIRED)  # For its version.
set(package_folder lib/cmake/Lockstep)
set(package_files ${PROJECT_BINARY_DIR}/generated/LockstepConfig.cmake
  ${PROJECT_BINARY_DIR}/generated/LockstepConfigVersion.cmake)
configure_file(${CMAKE_CURRENT_LIST_DIR}/LockstepConfig.cmake.in ${PROJECT_BINARY_DIR}/generated/LockstepConfig.cmake @ONLY)
write_basic_package_version_file(${PROJECT_BINARY_DIR}/generated/LockstepConfigVersion.cmake
  COMPATIBILITY SameMajorVersion)
install(FILES ${package_files} DESTINATION ${package_folder})
install(EXPORT LockstepTargets NAMESPACE Lockstep:: DESTINATION ${package_folder})
