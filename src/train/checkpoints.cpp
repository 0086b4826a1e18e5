#include "train/checkpoints.h"

#include <algorithm>

#include "base/digest.h"
#include "base/files.h"
#include "base/numbers.h"
#include "cluster/leader.h"
#include "train/output_folder.h"

namespace lockstep {

namespace fs = std::filesystem;

namespace {

constexpr std::string_view kFolder = "checkpoints";
constexpr std::string_view kPrefix = "step-";
constexpr std::string_view kStagingFolder = ".partial";
constexpr std::string_view kStateFile = "state.json";
constexpr std::string_view kBestFolder = "best";

fs::path step_folder(const fs::path& run_folder, int64_t step) {
  return run_folder / kFolder / fmt::format("{}{}", kPrefix, step);
}

/// Newest first.
std::vector<int64_t> saved_steps(const fs::path& run_folder) {
  std::vector<int64_t> steps;
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(run_folder / kFolder, absent)) {
    const std::string name = entry.path().filename();
    const auto step = name.starts_with(kPrefix) ? parse_integer(name.substr(kPrefix.size())) : std::nullopt;
    if (step && entry.is_directory()) steps.push_back(*step);
  }
  std::ranges::sort(steps, std::greater());
  return steps;
}

/// Renames the checkpoint first, so that no half of it is ever left under its name.
void remove_step(const fs::path& run_folder, int64_t step) {
  const fs::path doomed = run_folder / kFolder / ".removed";
  fs::remove_all(doomed);
  if (fs::exists(step_folder(run_folder, step))) fs::rename(step_folder(run_folder, step), doomed);
  fs::remove_all(doomed);
}

std::string checksum(const fs::path& file) {
  // Read rather than mapped, so that a large checkpoint doesn't count as this process's memory.
  Digest digest;
  read_blocks(file, [&](std::string_view block) { digest.add(block); });
  return digest.hex();
}

Json checksums(const fs::path& folder) {
  std::map<std::string, std::string> sums;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) sums[entry.path().lexically_relative(folder)] = checksum(entry.path());
  }
  return sums;
}

/// Throws an InputError that says what is wrong with the checkpoint.
void verify(const fs::path& folder, const Json& file) {
  const std::string where = (folder / kStateFile).string();
  const auto sums = json_field(file, "checksums", std::map<std::string, std::string>(), where);
  if (sums.empty() || !file.contains("state")) reject("{}: it is incomplete", where);
  json_field(file, "state", RunState(), where);
  for (const auto& [name, sum] : sums) {
    if (checksum(folder / name) != sum) reject("{}: it does not match its checksum", (folder / name).string());
  }
}

}  // namespace

Checkpoints::Checkpoints(fs::path run_folder, Group group, Log log)
    : run_folder_(std::move(run_folder)), group_(std::move(group)), log_(log) {}

fs::path Checkpoints::path_of(int64_t step) const { return step_folder(run_folder_, step); }

void Checkpoints::save(const RunState& state, std::span<ParameterSet* const> sets, int64_t keep) const {
  const fs::path staging = run_folder_ / kFolder / kStagingFolder;
  on_leader(group_, [&] {
    fs::remove_all(staging);
    fs::create_directories(staging);
  });
  for (const ParameterSet* set : sets) set->save(staging);
  on_leader(group_, [&] {
    if (state.best_step > 0) {
      fs::create_directory(staging / kBestFolder);
      link_model(run_folder_, staging / kBestFolder);
    }
    write_json(staging / kStateFile,
               {{"format_version", kFormatVersion}, {"state", state}, {"checksums", checksums(staging)}});
    remove_step(run_folder_, state.step);
    rename_durably(staging, path_of(state.step));

    int64_t kept = 0;
    for (const int64_t step : saved_steps(run_folder_)) {
      // A later one was passed over as damaged when this run resumed.
      if (step > state.step || ++kept > keep) remove_step(run_folder_, step);
    }
  });
}

std::optional<RunState> Checkpoints::find_newest() const {
  std::string found;
  on_leader(group_, [&] {
    for (const int64_t step : saved_steps(run_folder_)) {
      const fs::path path = path_of(step) / kStateFile;
      Json file;
      try {
        file = read_json(path);
        verify(path_of(step), file);
        found = file["state"].dump();
      } catch (const InputError& damage) {
        log_.warn("passing over the checkpoint of step {}: {}", step, damage.what());
      }
      // A later release's checkpoint is not damage, and going on from an older one would remove it.
      if (file.contains("format_version")) check_format_version(file, kFormatVersion, path.string());
      if (!found.empty()) return;
    }
  });
  found = group_.broadcast(found);
  return found.empty() ? std::nullopt : std::optional(Json::parse(found).get<RunState>());
}

void Checkpoints::load(const RunState& state, std::span<ParameterSet* const> sets) const {
  for (ParameterSet* set : sets) set->load(path_of(state.step));
}

void Checkpoints::restore_best_model(const RunState& state) const {
  if (state.best_step > 0) on_leader(group_, [&] { link_model(path_of(state.step) / kBestFolder, run_folder_); });
}

void Checkpoints::remove_all(const fs::path& run_folder) {
  for (const int64_t step : saved_steps(run_folder)) remove_step(run_folder, step);
  std::error_code not_a_folder;
  fs::remove_all(run_folder / kFolder / kStagingFolder, not_a_folder);
}

}  // namespace lockstep
