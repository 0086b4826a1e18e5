#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <future>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace lockstep {

class Communicator;

enum class Reduction { sum, max, min };

/// Values from every member, laid end to end in rank order.
template <typename T>
struct Gathered {
  std::vector<T> values;
  std::vector<int64_t> counts;  ///< [size]
};

/// The processes that work together. A lone worker is a group of one, whose collectives cost nothing and need no MPI.
/// A copy is another handle on the same group. Every member calls the same collectives in the same order, from one
/// thread at a time. T is char, int32_t, int64_t, float or double.
class Group {
 public:
  /// A group of one.
  Group();
  /// The processes that `communicator` connects. `Job::world` is the way to get one.
  explicit Group(Communicator communicator);

  int rank() const;
  int size() const;
  bool leads() const { return rank() == 0; }

  void barrier() const;
  /// In place. Every member gets the same bytes, and so does every run with as many members.
  template <typename T>
  void all_reduce(std::span<T> values, Reduction reduction = Reduction::sum) const;

  /// These two work in the background, in the order started, while the caller computes or calls other collectives.
  /// The array divides evenly among the members, and must be left alone until the future is ready.
  /// Replaces this member's part by its sum over the members, in rank order, and clears the other parts. With
  /// `compress`, the terms travel as bf16.
  std::future<void> start_reduce_scatter(std::span<float> values, bool compress = false) const;
  std::future<void> start_reduce_scatter(std::span<double> values) const;
  /// Fills every other member's part from that member.
  std::future<void> start_all_gather(std::span<char> bytes) const;
  /// Waits for one of the two.
  void wait_for(std::future<void> done) const;

  /// How long this member has spent in `wait_for` and the collectives so far: on the others, and on the link.
  double waited_seconds() const;

  template <typename T>
  T sum(T value) const;
  template <typename T>
  T max(T value) const;

  /// Counts may differ between members.
  template <typename T>
  Gathered<T> all_gather(std::span<const T> values) const;
  /// Sends the first `counts[0]` values to rank 0, the next `counts[1]` to rank 1, and so on.
  template <typename T>
  Gathered<T> all_to_all(std::span<const T> values, std::span<const int64_t> counts) const;
  /// Every member's bytes on the leader; nothing elsewhere.
  std::vector<std::string> gather(std::string_view bytes) const;
  /// The leader's bytes.
  std::string broadcast(std::string bytes) const;

  /// The members that give the same `colour`, in the same order.
  Group split(int colour) const;

  /// The name of each member's host. A collective.
  std::vector<std::string> hosts() const;

  /// Runs `work`, which calls no collective. If it throws on any member, every member throws the error of the lowest
  /// such rank, as the same type, so that all stop at one place and only one need report it.
  void together(const std::function<void()>& work) const;
  /// Throws an InputError on every member, naming the fact and the hosts, unless all give the same (name, value) list.
  void confirm_same(const std::vector<std::pair<std::string, std::string>>& facts) const;
  /// Throws `error`, as the same kind (InputError, Interrupted or Error), marked as known to all. For an error that
  /// every member has reached by itself, from reduced values. It sends nothing.
  [[noreturn]] void stop_together(const std::exception& error) const;

 private:
  struct Members;
  std::shared_ptr<Members> members_;  ///< Null in a group of one.
  bool spans_job_ = false;
};

/// Whether `error` came from `together`, `confirm_same` or `stop_together` of a group that holds several workers, and
/// all of the job's.
bool known_to_all(const std::exception& error);

template <typename T>
T Group::sum(T value) const {
  all_reduce(std::span<T>(&value, 1));
  return value;
}

template <typename T>
T Group::max(T value) const {
  all_reduce(std::span<T>(&value, 1), Reduction::max);
  return value;
}

}  // namespace lockstep
