find_package(CURL REQUIRED GLOBAL)
find_package(OpenSSL REQUIRED GLOBAL)
find_package(Snappy REQUIRED GLOBAL)

lockstep_layer(store PUBLIC lockstep_io PRIVATE CURL::libcurl OpenSSL::Crypto Snappy::snappy ZLIB::ZLIB)

# Only Keras's weight files need HDF5. -DCMAKE_DISABLE_FIND_PACKAGE_HDF5=ON leaves it out.
find_package(HDF5 CONFIG QUIET GLOBAL)
if(TARGET hdf5-shared)
  target_link_libraries(lockstep_store PRIVATE hdf5-shared)
  set_source_files_properties(foreign/hdf5_absent.cpp PROPERTIES HEADER_FILE_ONLY ON)
else()
  message(STATUS "No HDF5: this build will not read Keras's weight files")
  set_source_files_properties(foreign/hdf5.cpp PROPERTIES HEADER_FILE_ONLY ON)
endif()
