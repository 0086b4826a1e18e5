#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

namespace lockstep {

/// An MPI communicator, with the one operation that every collective is made of. MPI's own collectives will not do: the
/// blocking ones spin while they wait, the others are slow, and none fixes the order of a sum.
/// One thread at a time may use a Communicator, and different Communicators never mix their messages.
class Communicator {
 public:
  using Outgoing = std::vector<std::span<const std::byte>>;  ///< [size]; what goes to each rank
  using Incoming = std::vector<std::span<std::byte>>;        ///< [size]; room for exactly what comes from each rank

  /// Starts MPI, which a process can do once, and connects all processes of the job.
  static Communicator start_mpi();
  /// Every process must call this, and use no Communicator afterwards.
  static void end_mpi();
  /// Has the launcher end every process.
  [[noreturn]] static void abort_mpi(int status);
  static std::string mpi_version();

  Communicator(Communicator&&) noexcept;
  ~Communicator();

  int rank() const { return rank_; }
  int size() const { return size_; }
  bool spans_job() const;

  /// Every member must call these three together.
  Communicator duplicate() const;
  Communicator split(int colour) const;
  Communicator split_by_host() const;

  /// Sends and receives, and sleeps through any long wait. Throws an Error if `stop` is requested meanwhile.
  void exchange(const Outgoing& outgoing, const Incoming& incoming, const std::stop_token& stop = {}) const;
  /// Returns when every member has called it.
  void barrier() const;
  /// The time spent in those two so far.
  std::chrono::nanoseconds waited() const { return waited_; }
  /// Which ranks have called this too, by the time that all have or `patience` runs out. Once for a Communicator.
  std::vector<bool> roll_call(std::chrono::milliseconds patience) const;

  /// Sends every other member an empty message, and does not wait. Another thread may be using the Communicator
  /// meanwhile.
  void ping_all() const;
  /// The ranks whose pings have come since the last call. Likewise.
  std::vector<int> take_pings() const;

 private:
  struct Handle;
  explicit Communicator(std::unique_ptr<Handle> handle);

  std::unique_ptr<Handle> handle_;
  int rank_ = 0;
  int size_ = 1;
  mutable std::chrono::nanoseconds waited_{};
};

}  // namespace lockstep
