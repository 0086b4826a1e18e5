#pragma once

#include <atomic>
#include <functional>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "collective/communicator.h"
#include "collective/silence.h"

namespace lockstep {

/// While this lives, the process has computing to do, so it counts as frozen if it stops using the processor. Waiting
/// in a collective uses enough. At any other time a worker may wait for a disk, a lock or a user without limit.
class Computing {
 public:
  Computing();
  ~Computing();
  Computing(const Computing&) = delete;
  Computing& operator=(const Computing&) = delete;
};

/// Notices a worker that has frozen or been cut off. Every member pings every other from a thread of its own, so one
/// that is merely busy, for however long, still answers.
class Watchdog {
 public:
  /// Both are called on a thread of the watchdog's.
  struct Calls {
    std::function<void()> on_life;                      ///< Several times a second.
    std::function<void(const std::string&)> on_freeze;  ///< With the message, mostly on one member. Ends the process.
  };

  /// `hosts` names each member's. `communicator` must outlive this.
  Watchdog(const Communicator& communicator, std::vector<std::string> hosts, Calls calls);

  /// Every member must set the same.
  void set_timeout(Seconds timeout) { timeout_ = timeout.count(); }
  Seconds timeout() const { return Seconds(timeout_.load()); }

 private:
  Seconds ping_interval() const;
  void keep_pinging(const std::stop_token& stop);
  void keep_watch(const std::stop_token& stop);
  /// Empty while all is well.
  std::string verdict() const;

  const Communicator& communicator_;
  std::vector<std::string> hosts_;
  Calls calls_;
  std::atomic<double> timeout_ = kDefaultTimeout.count();
  std::vector<std::atomic<bool>> heard_;  ///< [size]; since the judge last looked.
  std::vector<Seconds> silences_;  ///< [size]; for this member, the time for which it has been idle while Computing.
  // Two threads, since a call to MPI may never return once a peer has gone. Last, so that they end before what they
  // use.
  std::jthread pinger_;
  std::jthread judge_;
};

}  // namespace lockstep
