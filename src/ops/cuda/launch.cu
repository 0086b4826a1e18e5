#include <cuda_runtime.h>

#include <string>

#include "lockstep/error.h"
#include "ops/cuda/launch.h"

namespace lockstep::cuda {
namespace {

constexpr int kWarpsInBlock = 4;

struct Warp {
  static constexpr int size = 32;
  int lane;

  template <typename T>
  __device__ T sum(T value) const {
    for (int distance = size / 2; distance > 0; distance /= 2) value += __shfl_xor_sync(0xFFFFFFFF, value, distance);
    return value;
  }
  __device__ void sync() const { __syncwarp(); }
};

template <typename Work>
__global__ void __launch_bounds__(Warp::size* kWarpsInBlock) run_teams(const Work work, int64_t teams) {
  const int64_t team = (static_cast<int64_t>(blockIdx.x) * kWarpsInBlock) + threadIdx.y;
  if (team < teams) work(Warp{static_cast<int>(threadIdx.x)}, team);  // All lanes of a warp branch alike.
}

void check(cudaError_t status) {
  if (status != cudaSuccess) throw Error(std::string("CUDA could not start a kernel: ") + cudaGetErrorString(status));
}

template <typename Work>
void launch_teams(const Work& work, cudaStream_t stream) {
  const int64_t teams = work.teams();
  if (teams == 0) return;
  const auto blocks = static_cast<unsigned>((teams + kWarpsInBlock - 1) / kWarpsInBlock);
  run_teams<<<blocks, dim3(Warp::size, kWarpsInBlock), 0, stream>>>(work, teams);
  check(cudaGetLastError());
}

}  // namespace

bool is_built() { return true; }

void launch(const Kernel& kernel, int device, void* stream) {
  check(cudaSetDevice(device));  // The default stream means that of the thread's current device.
  std::visit([&](const auto& work) { launch_teams(work, static_cast<cudaStream_t>(stream)); }, kernel);
}

}  // namespace lockstep::cuda
