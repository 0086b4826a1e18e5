#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

namespace lockstep::cuda {

/// An NCCL communicator. Pointers are to GPU memory, and each call queues its work on the communicator's stream.
class Nccl {
 public:
  virtual ~Nccl() = default;

  /// `parts` is [members, count]. Replaces this member's part by its sum over the members.
  virtual void reduce_scatter(float* parts, size_t count) = 0;
  /// `parts` is [members, bytes]. Fills every other member's part from that member.
  virtual void all_gather(void* parts, size_t bytes) = 0;
  /// Sends the first `sent[0]` bytes of `from` to rank 0, and so on, and lays those that come end to end in `to`.
  virtual void all_to_all(const void* from, std::span<const size_t> sent, void* to,
                          std::span<const size_t> received) = 0;
};

/// Such as "2.28.9"; empty in a build without NCCL, where the next two throw.
std::string nccl_version();

/// The bytes that one member makes and all give to `join_nccl`.
std::string new_nccl_id();

/// Waits for all `size` members, each on a GPU of its own. `stream` is a `cudaStream_t` of GPU `device`.
std::unique_ptr<Nccl> join_nccl(const std::string& id, int rank, int size, int device, void* stream);

}  // namespace lockstep::cuda
