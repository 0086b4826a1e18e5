#include "train/output/output_folder.h"

#include <thread>

#include "collective/leader.h"
#include "collective/storage.h"
#include "launch/launch.h"
#include "report/metrics_log.h"
#include "train/output/checkpoints.h"

namespace lockstep {

namespace fs = std::filesystem;

namespace {

constexpr std::string_view kConfigFile = "run.toml";
constexpr std::string_view kModelStaging = ".model.partial";
constexpr std::string_view kNextModel = ".model.next";
constexpr std::string_view kLockFile = ".lock";
constexpr size_t kSmallestLinked = size_t{4} << 20;

void copy_durably(const fs::path& from, const fs::path& to) {
  AtomicFile copy(to);
  read_blocks(from, [&](std::string_view block) { copy.write(block); });
  copy.commit();
}

bool holds_our_run(const fs::path& folder) {
  const fs::path config = folder / kConfigFile;
  return fs::exists(folder / ModelCard::kFile) || (fs::exists(config) && read_file(config).starts_with("# lockstep "));
}

/// A run would replace the first of these, and Transformers would take the rest for part of its model.
void check_nothing_in_the_way(const fs::path& folder) {
  for (const char* name :
       {"config.json", "model.safetensors", "vocab.txt", "tokenizer_config.json", "run.toml", "metrics.jsonl",
        "metrics.csv", "report.html", "checkpoints", "tokenizer.json", "special_tokens_map.json", "modules.json"}) {
    const fs::path path = folder / name;
    if (!fs::exists(path) || fs::is_empty(path)) continue;
    reject(
        "--output {}: the folder holds no run of Lockstep's, but has a {} that one would replace or spoil\n"
        "Choose another folder. To train a model further, give it as --model.",
        folder.string(), name);
  }
}

bool lies_in(const fs::path& path, const fs::path& folder) {
  const fs::path relative = fs::weakly_canonical(path).lexically_relative(fs::weakly_canonical(folder));
  return !relative.empty() && *relative.begin() != "..";
}

/// The files that a card lists, and then the card. One that tries to leave the folder is not ours.
std::vector<std::string> model_files(const fs::path& folder) {
  std::vector<std::string> names = ModelCard::read(folder / ModelCard::kFile).files;
  std::erase_if(names, [](const std::string& name) {
    return name.empty() || name[0] == '.' || name.find('/') != std::string::npos;
  });
  names.emplace_back(ModelCard::kFile);
  return names;
}

/// Whether a run that was killed may have left a file or folder of this name, with nothing of worth in it.
bool is_scrap(const std::string& name) {
  const auto begins = [&](std::string_view prefix) { return name.starts_with(prefix); };
  const bool ours = begins("run.toml.") || begins("metrics.") || begins("report.html.") || begins(".link.");
  return (ours && name.ends_with(".partial")) || name == kModelStaging || begins(kProbePrefix);
}

bool holds_nothing(const fs::path& folder) {
  return std::ranges::all_of(fs::directory_iterator(folder), [](const fs::directory_entry& entry) {
    return is_scrap(entry.path().filename()) || entry.path().filename() == kLockFile;
  });
}

void remove_scraps(const fs::path& folder) {
  for (const fs::path& path : std::vector<fs::path>(fs::directory_iterator(folder), {})) {
    if (is_scrap(path.filename())) fs::remove_all(path);
  }
}

/// A line for `run.toml`, by which a job that has been restarted knows the run for its own.
std::string mark_of(const Attempt& attempt) { return fmt::format("# launch {}\n", attempt.launch); }

bool was_claimed_by_this_job(const fs::path& folder) {
  const std::optional<Attempt> attempt = Attempt::current();
  const fs::path config = folder / kConfigFile;
  return attempt && attempt->restarts > 0 && fs::exists(config) && read_file(config).ends_with(mark_of(*attempt));
}

/// Moves the model that is waiting to the top. It can be done again after a kill at any point.
void finish_replacing_model(const fs::path& folder) {
  if (!fs::exists(folder / kNextModel)) return;
  link_model(folder / kNextModel, folder);
  rename_durably(folder / kNextModel, folder / kModelStaging);
  fs::remove_all(folder / kModelStaging);
}

void remove_earlier_run(const fs::path& folder) {
  Checkpoints::remove_all(folder);
  if (fs::exists(folder / ModelCard::kFile)) {
    try {
      for (const std::string& name : model_files(folder)) fs::remove(folder / name);
    } catch (const InputError&) {
      fs::remove(folder / ModelCard::kFile);  // Unreadable. The files that it listed are replaced as they are written.
    }
  }
  MetricsLog::remove_all(folder);
}

}  // namespace

OutputFolder::OutputFolder(fs::path path, const RunOptions& options, const std::optional<std::string>& model,
                           Group group)
    : path_(std::move(path)), group_(std::move(group)) {
  confirm_shared_output(path_, group_);
  int32_t restarted = 0;
  on_leader(group_, [&] { restarted = was_claimed_by_this_job(path_) ? 1 : 0; });
  resumes_ = group_.max(restarted) > 0 || options.resume;
  overwrites_ = options.overwrite && !resumes_;
  on_leader(group_, [&] { check(model); });
}

OutputFolder::~OutputFolder() {
  std::error_code ignored;
  if (claimed_) fs::remove(path_ / kLockFile, ignored);
}

void OutputFolder::check(const std::optional<std::string>& model) {
  if (!fs::exists(path_)) return;
  folder_lock_ = lock(path_);
  if (fs::exists(path_ / kLockFile)) file_lock_ = lock(path_ / kLockFile);
  if (model && fs::exists(*model) && (fs::equivalent(path_, *model) || lies_in(*model, path_ / "checkpoints"))) {
    reject("--output {}: --model lies in this folder, and the run would replace it\nChoose another folder.",
           path_.string());
  }
  if (holds_nothing(path_)) return;
  if (!resumes_ && !overwrites_) {
    reject(
        "--output {}: the folder is not empty\nAdd --resume to go on with the run in it, or --overwrite to replace "
        "that run, or choose another folder.",
        path_.string());
  }
  if (!holds_our_run(path_)) check_nothing_in_the_way(path_);
  if (const fs::path events = path_ / MetricsLog::kEventsFolder; fs::is_regular_file(events)) {
    reject("--output {}: {} is a file, where a folder is needed", path_.string(), events.string());
  }
}

FileLock OutputFolder::lock(const fs::path& what) const {
  using namespace std::chrono_literals;
  // The workers of a run that has just been killed take a moment to end.
  for (auto left = resumes_ ? 3000ms : 0ms; left >= 0ms; left -= 50ms) {
    if (std::optional<FileLock> granted = FileLock::try_acquire(what)) return std::move(*granted);
    std::this_thread::sleep_for(50ms);
  }
  reject("--output {}: the folder is in use by another run\nWait for that to end, or choose another folder.",
         path_.string());
}

void OutputFolder::claim(const std::string& config) {
  on_leader(group_, [&] {
    const bool was_absent = !folder_lock_;
    if (was_absent) {
      fs::create_directories(path_);
      folder_lock_ = lock(path_);
    }
    if (!file_lock_) file_lock_ = lock(path_ / kLockFile);
    claimed_ = true;
    if (was_absent && !holds_nothing(path_)) {
      reject("--output {}: another run has just written to the folder", path_.string());
    }
    remove_scraps(path_);
    finish_replacing_model(path_);
    if (overwrites_) remove_earlier_run(path_);
    const std::optional<Attempt> attempt = Attempt::current();
    write_file(path_ / kConfigFile, config + (attempt ? mark_of(*attempt) : ""));
  });
}

void OutputFolder::save_model(const Task& task) const {
  replace_model([&](const fs::path& staging) {
    ModelCard card = task.save(staging);
    on_leader(group_, [&] {
      for (const fs::directory_entry& entry : fs::directory_iterator(staging))
        card.files.push_back(entry.path().filename());
      std::ranges::sort(card.files);
      card.write(staging);
    });
  });
}

void OutputFolder::restore_model(const fs::path& from) const {
  replace_model([&](const fs::path& staging) { on_leader(group_, [&] { link_model(from, staging); }); });
}

void OutputFolder::replace_model(const std::function<void(const fs::path&)>& write) const {
  const fs::path staging = path_ / kModelStaging;
  on_leader(group_, [&] { fs::create_directory(staging); });
  try {
    write(staging);
  } catch (const std::exception&) {
    std::error_code ignored;
    if (group_.leads()) fs::remove_all(staging, ignored);  // The disk may be full.
    throw;
  }
  on_leader(group_, [&] {
    rename_durably(staging, path_ / kNextModel);
    finish_replacing_model(path_);
  });
}

fs::path whole_model_in(const fs::path& folder) {
  return fs::exists(folder / kNextModel) ? folder / kNextModel : folder;
}

void link_model(const fs::path& from, const fs::path& to) {
  const std::vector<std::string> names = model_files(from);
  const std::vector<std::string> before = fs::exists(to / ModelCard::kFile) ? model_files(to) : names;
  fs::create_directory(to);
  const fs::path partial = to / ".link.partial";
  for (const std::string& name : names) {
    fs::remove(partial);
    // People edit a small file in place, which must not reach into a checkpoint.
    std::error_code no_link;
    if (fs::file_size(from / name) >= kSmallestLinked) fs::create_hard_link(from / name, partial, no_link);
    if (!fs::exists(partial)) copy_durably(from / name, partial);
    rename_durably(partial, to / name);
  }
  fs::remove(partial);  // Renaming leaves it where both names were already one file.
  for (const std::string& name : before) {
    if (std::ranges::count(names, name) == 0) fs::remove(to / name);
  }
}

}  // namespace lockstep
