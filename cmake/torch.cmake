# LibTorch as the target lockstep_torch. Its own CMake package is passed over: that asks for MKL's and Protobuf's
# development files, which nothing here needs.
find_path(TORCH_INCLUDE_DIR ATen/ATen.h REQUIRED)
find_library(TORCH_CPU_LIBRARY torch_cpu REQUIRED)
find_library(TORCH_C10_LIBRARY c10 REQUIRED)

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
