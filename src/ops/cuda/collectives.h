#pragma once

#include "ops/collectives.h"

namespace lockstep::cuda {

/// Through pinned host memory and MPI. It works with any number of workers to a GPU, and beside workers on CPUs.
std::unique_ptr<Collectives> make_staged_collectives(const Group& group);

/// Through NCCL, on a stream of its own. Every member calls this together, each with a GPU of its own.
std::unique_ptr<Collectives> make_nccl_collectives(const Group& group, at::Device device);

/// Whether every collective gives on `device` what MPI gives on the host, for a small buffer. Every member calls this
/// together, and gets the same answer.
bool matches_mpi(Collectives& collectives, const Group& group, at::Device device);

}  // namespace lockstep::cuda
