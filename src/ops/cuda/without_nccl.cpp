// Stands in for nccl.cu in a build without NCCL.
#include "lockstep/error.h"
#include "ops/cuda/nccl.h"

namespace lockstep::cuda {

std::string nccl_version() { return ""; }

std::string new_nccl_id() { throw Error("this build has no NCCL"); }

std::unique_ptr<Nccl> join_nccl(const std::string& /*id*/, int /*rank*/, int /*size*/, int /*device*/,
                                void* /*stream*/) {
  throw Error("this build has no NCCL");
}

}  // namespace lockstep::cuda
