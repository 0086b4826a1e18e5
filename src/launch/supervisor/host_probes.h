#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "launch/launch.h"

// A host answers if mpirun can start the program there, and it has the job's inputs.

namespace lockstep {

/// Those of the hosts that do not answer. It asks all at once, and waits up to half a minute.
std::vector<std::string> silent_hosts(const Launch& launch);

class HostProbe;

/// Asks some hosts again and again, at longer and longer intervals.
class AbsentHosts {
 public:
  AbsentHosts(Launch launch, std::span<const HostShare> hosts);
  ~AbsentHosts();

  /// One that has answered. Call it often; it does not wait for any.
  std::optional<std::string> returned();

 private:
  Launch launch_;
  std::vector<HostShare> hosts_;
  std::vector<std::unique_ptr<HostProbe>> probes_;  ///< One for each host, or none between two rounds.
  Seconds pause_{1};
  std::chrono::steady_clock::time_point last_round_ = std::chrono::steady_clock::now();
};

}  // namespace lockstep
