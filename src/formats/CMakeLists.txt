find_package(Crc32c REQUIRED GLOBAL)
find_package(CURL REQUIRED GLOBAL)
find_package(Iconv REQUIRED GLOBAL)
find_package(nlohmann_json REQUIRED GLOBAL)
find_package(OpenSSL REQUIRED GLOBAL)
find_package(Snappy REQUIRED GLOBAL)
find_package(utf8proc REQUIRED GLOBAL)
find_package(ZLIB REQUIRED GLOBAL)

lockstep_layer(formats
  PUBLIC lockstep_base nlohmann_json::nlohmann_json
  PRIVATE Crc32c::crc32c CURL::libcurl Iconv::Iconv OpenSSL::Crypto Snappy::snappy utf8proc::utf8proc ZLIB::ZLIB)

# Only Keras's weight files need HDF5. -DCMAKE_DISABLE_FIND_PACKAGE_HDF5=ON leaves it out.
find_package(HDF5 CONFIG QUIET GLOBAL)
if(TARGET hdf5-shared)
  target_link_libraries(lockstep_formats PRIVATE hdf5-shared)
  set_source_files_properties(foreign/hdf5_absent.cpp PROPERTIES HEADER_FILE_ONLY ON)
else()
  message(STATUS "No HDF5: this build will not read Keras's weight files")
  set_source_files_properties(foreign/hdf5.cpp PROPERTIES HEADER_FILE_ONLY ON)
endif()
