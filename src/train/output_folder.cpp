#include "train/output_folder.h"

#include <unistd.h>

#include <cstring>

#include "cluster/leader.h"
#include "report/metrics_log.h"
#include "train/checkpoints.h"

namespace lockstep {

namespace fs = std::filesystem;

namespace {

constexpr std::string_view kConfigFile = "run.toml";
constexpr std::string_view kModelStaging = ".model.partial";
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

void check_writable(const fs::path& folder) {
  fs::path existing = fs::absolute(folder);
  std::error_code unreachable;
  while (!fs::exists(existing, unreachable) && existing.has_relative_path()) existing = existing.parent_path();
  if (!fs::is_directory(existing)) {
    reject("--output {}: {} is a file, where a folder is needed", folder.string(), existing.string());
  }
  // Only trying tells: root passes every check of permissions, even where the file system takes no files.
  std::string probe = existing / ".lockstep-XXXXXX";
  if (mkdtemp(probe.data()) == nullptr) {
    reject("--output {}: can't write in {}: {}\nChoose another folder.", folder.string(), existing.string(),
           std::strerror(errno));
  }
  rmdir(probe.c_str());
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

OutputFolder::OutputFolder(const Settings& settings, Group group) : path_(*settings.output), group_(std::move(group)) {
  on_leader(group_, [&] { check(settings); });
}

void OutputFolder::check(const Settings& settings) {
  check_writable(path_);
  if (!fs::exists(path_)) return;
  lock();
  if (settings.model && fs::exists(*settings.model) &&
      (fs::equivalent(path_, *settings.model) || lies_in(*settings.model, path_ / "checkpoints"))) {
    reject("--output {}: --model lies in this folder, and the run would replace it\nChoose another folder.",
           path_.string());
  }
  if (fs::is_empty(path_)) return;
  if (!settings.resume && !settings.overwrite) {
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

void OutputFolder::lock() {
  lock_ = FileLock::try_acquire(path_);
  if (!lock_)
    reject("--output {}: the folder is in use by another run\nWait for that to end, or choose another folder.",
           path_.string());
}

void OutputFolder::claim(const std::string& config, bool overwrite) {
  on_leader(group_, [&] {
    if (!lock_) {
      fs::create_directories(path_);
      lock();
      if (!fs::is_empty(path_)) reject("--output {}: another run has just written to the folder", path_.string());
    }
    if (overwrite) remove_earlier_run(path_);
    write_file(path_ / kConfigFile, config);
  });
}

void OutputFolder::save_model(const Task& task) const {
  const fs::path staging = path_ / kModelStaging;
  on_leader(group_, [&] {
    fs::remove_all(staging);
    fs::create_directory(staging);
  });
  ModelCard card = task.save(staging);
  on_leader(group_, [&] {
    for (const fs::directory_entry& entry : fs::directory_iterator(staging))
      card.files.push_back(entry.path().filename());
    std::ranges::sort(card.files);
    card.write(staging);
    link_model(staging, path_);
    fs::remove_all(staging);
  });
}

void link_model(const fs::path& from, const fs::path& to) {
  const std::vector<std::string> names = model_files(from);
  const std::vector<std::string> before = fs::exists(to / ModelCard::kFile) ? model_files(to) : names;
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
