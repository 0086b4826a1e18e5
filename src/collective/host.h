#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace lockstep {

std::string host_name();

/// "worker 2 of 4, on b".
std::string name_worker(int rank, int size, const std::string& host);

/// The cores that this process may keep busy, by its affinity mask and its cgroup's quota; at least 1.
int available_cores();

/// The numbers of the cores in this process's affinity mask.
std::vector<int32_t> allowed_cores();

/// Whether `cores` are the hardware threads of a single core, on a host that has others. `root` is where `sys` is.
bool is_one_of_several_cores(std::span<const int32_t> cores, const std::filesystem::path& root = "/");

/// The tightest quota, in cores, of this process's cgroup (v1 or v2) and those above it; infinity if there is none.
/// `root` is where to look for `proc` and `sys`.
double core_quota(const std::filesystem::path& root = "/");

/// The bytes that this host could still give its processes without swapping, within the limit of this one's cgroup.
int64_t available_memory(const std::filesystem::path& root = "/");

/// The threads for a worker that may use the cores `mine`; at least 1. `everyones` holds the cores of each of the
/// host's `workers`, end to end. A core is split evenly among those who may use it, and so is the quota.
int fair_share(std::span<const int32_t> mine, std::span<const int32_t> everyones, int workers, double quota);

}  // namespace lockstep
