#pragma once

#include <cstdint>
#include <exception>
#include <optional>
#include <string>

namespace lockstep {

/// By default glibc hands each large block back to the system, and every step would fault its activations in again.
/// This stops that for the whole process, so it is for a program to call, and not for a library inside another's.
void keep_freed_memory();

/// What `ulimit` lets this process allocate; the largest number if it sets no limit.
int64_t process_memory_limit();

/// A sentence on that limit, or on the host's memory where there is none.
std::string describe_memory_limit();

/// An allocation in the host's memory that failed.
struct Shortage {
  std::optional<int64_t> tensor_bytes;  ///< Only LibTorch tells how much it asked for.
};

/// The shortage that `error` tells of, if any. It goes by the message, which is all that comes from another worker.
std::optional<Shortage> shortage_in(const std::exception& error);

/// "7.8 GB", "12.3 MB", "4.1 kB".
std::string show_bytes(int64_t bytes);

}  // namespace lockstep
