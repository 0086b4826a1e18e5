# The header alone: the package's own target would also bring in TLS and compression, which the server does not use.
find_path(HTTPLIB_INCLUDE_DIR httplib.h)

if(HTTPLIB_INCLUDE_DIR)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "/server_absent.cpp$")
else()
  message(STATUS "cpp-httplib was not found, so this build has no `lockstep serve`")
  set(sources server_absent.cpp)
endif()

add_library(lockstep_serve STATIC ${sources})
target_include_directories(lockstep_serve PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_compile_options(lockstep_serve PRIVATE ${LOCKSTEP_WARNINGS})
target_link_libraries(lockstep_serve PUBLIC nlohmann_json::nlohmann_json PRIVATE fmt::fmt Threads::Threads)
lockstep_compile_by_folder(lockstep_serve ${sources})

if(HTTPLIB_INCLUDE_DIR)
  target_include_directories(lockstep_serve SYSTEM PRIVATE ${HTTPLIB_INCLUDE_DIR})
  # The header's 20,000 lines compile alone, so that a change to a route does not wait for them.
  set_source_files_properties(listener.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -O1)
endif()
