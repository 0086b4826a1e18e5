#include <cuda_runtime.h>
#include <nccl.h>

#include <exception>

#include "lockstep/error.h"
#include "ops/cuda/nccl.h"

namespace lockstep::cuda {
namespace {

void check(ncclResult_t result) {
  if (result != ncclSuccess) {
    throw Error(std::string("NCCL failed: ") + ncclGetErrorString(result) + "\nSet NCCL_DEBUG=WARN to see why.");
  }
}

class Communicator : public Nccl {
 public:
  Communicator(const ncclUniqueId& id, int rank, int size, cudaStream_t stream) : rank_(rank), stream_(stream) {
    check(ncclCommInitRank(&handle_, size, id, rank));
  }
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;

  /// An orderly end waits for queued work, which after a failure the other members may never join.
  ~Communicator() override { (std::uncaught_exceptions() > 0 ? ncclCommAbort : ncclCommDestroy)(handle_); }

  void reduce_scatter(float* parts, size_t count) override {
    check(ncclReduceScatter(parts, parts + (rank_ * count), count, ncclFloat32, ncclSum, handle_, stream_));
  }

  void all_gather(void* parts, size_t bytes) override {
    check(ncclAllGather(static_cast<char*>(parts) + (rank_ * bytes), parts, bytes, ncclUint8, handle_, stream_));
  }

  void all_to_all(const void* from, std::span<const size_t> sent, void* to, std::span<const size_t> received) override {
    const auto* source = static_cast<const char*>(from);
    auto* target = static_cast<char*>(to);
    check(ncclGroupStart());
    for (int peer = 0; peer < static_cast<int>(sent.size()); ++peer) {
      // Both ends know when a message is empty, and its tensor may have no memory at all.
      if (sent[peer] > 0) check(ncclSend(source, sent[peer], ncclUint8, peer, handle_, stream_));
      if (received[peer] > 0) check(ncclRecv(target, received[peer], ncclUint8, peer, handle_, stream_));
      source += sent[peer];
      target += received[peer];
    }
    check(ncclGroupEnd());
  }

 private:
  size_t rank_;
  cudaStream_t stream_;
  ncclComm_t handle_ = nullptr;
};

}  // namespace

std::string nccl_version() {
  int code = 0;
  check(ncclGetVersion(&code));
  return std::to_string(code / 10000) + '.' + std::to_string(code / 100 % 100) + '.' + std::to_string(code % 100);
}

std::string new_nccl_id() {
  ncclUniqueId id;
  check(ncclGetUniqueId(&id));
  return {id.internal, sizeof(id.internal)};
}

std::unique_ptr<Nccl> join_nccl(const std::string& id, int rank, int size, int device, void* stream) {
  ncclUniqueId unique{};
  id.copy(unique.internal, sizeof(unique.internal));
  // A communicator belongs to the device that is current when it is made.
  if (const cudaError_t status = cudaSetDevice(device); status != cudaSuccess) throw Error(cudaGetErrorString(status));
  return std::make_unique<Communicator>(unique, rank, size, static_cast<cudaStream_t>(stream));
}

}  // namespace lockstep::cuda
