#include "collective/host.h"

#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <fstream>
#include <limits>

namespace lockstep {

namespace fs = std::filesystem;

namespace {

constexpr double kNoQuota = std::numeric_limits<double>::infinity();

/// No quota reads as "max" in version 2, and as -1 in version 1.
double quota_of(const fs::path& cgroup) {
  double allowed = 0;
  double period = 0;
  if (std::ifstream both(cgroup / "cpu.max"); both) {
    both >> allowed >> period;
  } else {
    std::ifstream(cgroup / "cpu.cfs_quota_us") >> allowed;
    std::ifstream(cgroup / "cpu.cfs_period_us") >> period;
  }
  return allowed > 0 && period > 0 ? allowed / period : kNoQuota;
}

/// The folders of this process's cgroup (v1 or v2) for one controller, and of those above it.
std::vector<fs::path> own_cgroups(const fs::path& root, const std::string& controller) {
  std::vector<fs::path> folders;
  std::ifstream memberships(root / "proc/self/cgroup");
  std::string number;
  std::string controllers;
  std::string path;
  while (getline(memberships, number, ':') && getline(memberships, controllers, ':') && getline(memberships, path)) {
    const bool version_2 = controllers.empty();
    if (!version_2 && (',' + controllers + ',').find(',' + controller + ',') == std::string::npos) continue;
    // Inside a container the top is the container's own cgroup, and the folders below it may not exist.
    folders.push_back(root / "sys/fs/cgroup" / (version_2 ? "" : controller));
    for (const fs::path& name : fs::path(path).relative_path()) folders.push_back(folders.back() / name);
  }
  return folders;
}

}  // namespace

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), HOST_NAME_MAX);
  return name.data();
}

std::string name_worker(int rank, int size, const std::string& host) {
  return fmt::format("worker {} of {}, on {}", rank, size, host);
}

int available_cores() {
  const std::vector<int32_t> cores = allowed_cores();
  return fair_share(cores, cores, 1, core_quota());
}

std::vector<int32_t> allowed_cores() {
  std::array<cpu_set_t, 8> mask{};  // One set holds 1,024 cores, and Linux up to 8,192.
  sched_getaffinity(getpid(), sizeof mask, mask.data());
  std::vector<int32_t> cores;
  for (size_t core = 0; core < sizeof mask * CHAR_BIT; ++core) {
    if (CPU_ISSET_S(core, sizeof mask, mask.data())) cores.push_back(static_cast<int32_t>(core));
  }
  return cores;
}

bool is_one_of_several_cores(std::span<const int32_t> cores, const fs::path& root) {
  const auto list_in = [&](const std::string& name) {
    std::string list;
    std::ifstream(root / "sys/devices/system/cpu" / name) >> list;
    return list;
  };
  const auto siblings = [&](int32_t core) { return list_in(fmt::format("cpu{}/topology/thread_siblings_list", core)); };
  const std::string first = siblings(cores.front());
  return !first.empty() && first != list_in("online") &&
         std::ranges::all_of(cores, [&](int32_t core) { return siblings(core) == first; });
}

double core_quota(const fs::path& root) {
  double quota = kNoQuota;
  for (const fs::path& cgroup : own_cgroups(root, "cpu")) quota = std::min(quota, quota_of(cgroup));
  return quota;
}

int64_t available_memory(const fs::path& root) {
  int64_t bytes = std::numeric_limits<int64_t>::max();
  std::ifstream facts(root / "proc/meminfo");
  for (std::string word; facts >> word;) {
    if (int64_t kilobytes = 0; word == "MemAvailable:" && facts >> kilobytes) bytes = kilobytes * 1024;
  }
  for (const fs::path& cgroup : own_cgroups(root, "memory")) {
    for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
      if (int64_t limit = 0; std::ifstream(cgroup / name) >> limit) bytes = std::min(bytes, limit);
    }
  }
  return bytes;
}

int fair_share(std::span<const int32_t> mine, std::span<const int32_t> everyones, int workers, double quota) {
  double share = 0;
  for (const int32_t core : mine) share += 1.0 / static_cast<double>(std::ranges::count(everyones, core));
  constexpr double kRounding = 1e-6;  // Six thirds must make two.
  return std::max(1, static_cast<int>(std::min(share, quota / workers) + kRounding));
}

}  // namespace lockstep
