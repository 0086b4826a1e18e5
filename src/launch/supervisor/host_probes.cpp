#include "launch/supervisor/host_probes.h"

#include <fcntl.h>

#include <algorithm>

#include "launch/supervisor/calls.h"
#include "launch/supervisor/session.h"

namespace lockstep {

class HostProbe {
 public:
  HostProbe(const Launch& launch, const HostShare& host)
      : patience_(std::clamp(launch.timeout, Seconds(10), Seconds(30))),
        mpirun_([call = call_for(launch, host)] { execute(call); }, {nothing_.get(), nothing_.get(), nothing_.get()}) {}

  /// Nothing while the host still has time.
  std::optional<bool> has_answered(bool wait) const {
    const Seconds left = patience_ - (std::chrono::steady_clock::now() - started_);
    const std::optional<int> status = status_of_child(mpirun_.leader(), wait ? left : Seconds(0));
    if (!status && !wait && left > Seconds(0)) return std::nullopt;
    return status == 0;
  }

 private:
  Call call_for(const Launch& launch, const HostShare& host) const {
    const Launch one{
        .program = launch.program, .arguments = {"--version"}, .hosts = {{host.name, 1}}, .timeout = patience_};
    return mpirun_call(one, {}, folder_.path(), launch.inputs);
  }

  Seconds patience_;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  Descriptor nothing_{open("/dev/null", O_RDWR | O_CLOEXEC)};
  JobFolder folder_;
  Session mpirun_;
};

namespace {

std::vector<std::unique_ptr<HostProbe>> probe_all(const Launch& launch, std::span<const HostShare> hosts) {
  std::vector<std::unique_ptr<HostProbe>> probes;
  for (const HostShare& host : hosts) probes.push_back(std::make_unique<HostProbe>(launch, host));
  return probes;
}

}  // namespace

std::vector<std::string> silent_hosts(const Launch& launch) {
  std::vector<std::string> silent;
  for (auto host = launch.hosts.begin(); const auto& probe : probe_all(launch, launch.hosts)) {
    if (probe->has_answered(/*wait=*/true) != true) silent.push_back(host->name);
    ++host;
  }
  return silent;
}

AbsentHosts::AbsentHosts(Launch launch, std::span<const HostShare> hosts)
    : launch_(std::move(launch)), hosts_(hosts.begin(), hosts.end()) {}

AbsentHosts::~AbsentHosts() = default;

std::optional<std::string> AbsentHosts::returned() {
  constexpr Seconds kLongestPause{30};
  const auto now = std::chrono::steady_clock::now();
  if (probes_.empty() && now - last_round_ >= pause_) probes_ = probe_all(launch_, hosts_);
  size_t silent = 0;
  for (size_t i = 0; i < probes_.size(); ++i) {
    const std::optional<bool> answered = probes_[i]->has_answered(/*wait=*/false);
    if (answered == true) return hosts_[i].name;
    silent += answered ? 1 : 0;
  }
  if (silent > 0 && silent == probes_.size()) {
    probes_.clear();
    last_round_ = now;
    pause_ = std::min(pause_ * 1.5, kLongestPause);
  }
  return std::nullopt;
}

}  // namespace lockstep
