# The folders under src/, lowest first. A layer may include only those before it, and only the second list may include
# LibTorch. scripts/check_layers.py reads these two lines.
set(LOCKSTEP_HOST_LAYERS base io data store text graph collective launch options report)
set(LOCKSTEP_TENSOR_LAYERS ops optim models train tasks commands api serve program)
set(LOCKSTEP_LAYERS ${LOCKSTEP_HOST_LAYERS} ${LOCKSTEP_TENSOR_LAYERS})

set(LOCKSTEP_WARNINGS -Wall -Wextra -Wshadow -Wnon-virtual-dtor -Wno-missing-field-initializers)

# Builds every source under the current folder as the library lockstep_<name>.
function(lockstep_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 link "" "" "PUBLIC;PRIVATE")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(lockstep_${name} STATIC ${sources})
  target_include_directories(lockstep_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
  target_compile_options(lockstep_${name} PRIVATE ${LOCKSTEP_WARNINGS})
  target_link_libraries(lockstep_${name} PUBLIC ${link_PUBLIC} PRIVATE ${link_PRIVATE})
  if(name IN_LIST LOCKSTEP_TENSOR_LAYERS)
    target_precompile_headers(lockstep_${name} REUSE_FROM lockstep_torch_header)
  endif()
  lockstep_compile_by_folder(lockstep_${name} ${sources})
endfunction()

# Under CMAKE_UNITY_BUILD, compiles the sources of a folder as one file. That is several times quicker, since they
# instantiate the same templates; the price is that their private names must differ.
function(lockstep_compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS ARGN)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()
