// Stands in for launch.cu in a build for the CPU only.
#include "lockstep/error.h"
#include "ops/cuda/launch.h"

namespace lockstep::cuda {

bool is_built() { return false; }

void launch(const Kernel& /*kernel*/, int /*device*/, void* /*stream*/) { throw Error("this build has no CUDA"); }

}  // namespace lockstep::cuda
