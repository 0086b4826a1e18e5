# LibTorch as the target lockstep_torch. Its own CMake package is passed over: that asks for MKL's and Protobuf's
# development files, which nothing here needs.
set(LOCKSTEP_TORCH "" CACHE PATH "The folder of pip's torch package; empty for the LibTorch in CMAKE_PREFIX_PATH")

if(LOCKSTEP_TORCH)
  if(NOT EXISTS ${LOCKSTEP_TORCH}/include/ATen/ATen.h)
    message(FATAL_ERROR "LOCKSTEP_TORCH: ${LOCKSTEP_TORCH} has no include/ATen/ATen.h; expected pip's torch package")
  endif()
  # pip's torch also ships headers of fmt and oneDNN, which must not hide those of the libraries that we link.
  set(TORCH_INCLUDE_DIR ${PROJECT_BINARY_DIR}/generated/torch)
  file(MAKE_DIRECTORY ${TORCH_INCLUDE_DIR})
  foreach(folder ATen c10 caffe2 torch)
    file(CREATE_LINK ${LOCKSTEP_TORCH}/include/${folder} ${TORCH_INCLUDE_DIR}/${folder} SYMBOLIC)
  endforeach()
  set(TORCH_CPU_LIBRARY ${LOCKSTEP_TORCH}/lib/libtorch_cpu.so)
  set(TORCH_C10_LIBRARY ${LOCKSTEP_TORCH}/lib/libc10.so)
  # The environment may hold another LibTorch under the same names, so this one is looked for first.
  list(PREPEND CMAKE_BUILD_RPATH ${LOCKSTEP_TORCH}/lib)
  # The program's search path and the installed package need these too.
  foreach(name CMAKE_BUILD_RPATH TORCH_INCLUDE_DIR TORCH_CPU_LIBRARY TORCH_C10_LIBRARY)
    set(${name} ${${name}} PARENT_SCOPE)
  endforeach()
else()
  find_path(TORCH_INCLUDE_DIR ATen/ATen.h REQUIRED)
  find_library(TORCH_CPU_LIBRARY torch_cpu REQUIRED)
  find_library(TORCH_C10_LIBRARY c10 REQUIRED)
endif()

add_library(lockstep_torch INTERFACE)
target_include_directories(lockstep_torch SYSTEM INTERFACE
  ${TORCH_INCLUDE_DIR} ${TORCH_INCLUDE_DIR}/torch/csrc/api/include)
target_link_libraries(lockstep_torch INTERFACE ${TORCH_CPU_LIBRARY} ${TORCH_C10_LIBRARY} OpenMP::OpenMP_CXX)
# Code that sees LibTorch only hands tensors on, and compiles a third faster so. The kernels ask for more themselves.
target_compile_options(lockstep_torch INTERFACE -O1)

# One precompiled header for all of it, which must therefore have the same flags.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/empty.cpp CONTENT "")
add_library(lockstep_torch_header OBJECT ${PROJECT_BINARY_DIR}/generated/empty.cpp)
set_target_properties(lockstep_torch_header PROPERTIES UNITY_BUILD OFF)
target_link_libraries(lockstep_torch_header PRIVATE lockstep_torch fmt::fmt nlohmann_json::nlohmann_json)
target_precompile_headers(lockstep_torch_header PRIVATE
  <ATen/ATen.h> <filesystem> <fmt/format.h> <future> <nlohmann/json.hpp> <ranges>)
