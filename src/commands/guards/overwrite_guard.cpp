#include "commands/guards/overwrite_guard.h"

#include <sys/stat.h>

#include <map>

#include "commands/guards/named_files.h"
#include "models/loading/saved_files.h"
#include "train/output/output_folder.h"

namespace lockstep {

namespace fs = std::filesystem;

namespace {

using FileIdentity = std::pair<dev_t, ino_t>;

/// Nothing for a pipe, a terminal or a device: those hold nothing to lose, and are often both read and written.
std::optional<FileIdentity> identity_of(const fs::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return FileIdentity(status.st_dev, status.st_ino);
}

/// A file that is there now, and that the command would change.
struct Doomed {
  std::string writer;  ///< The option, or the stream.
  fs::path in_folder;  ///< Its path, where the option names a folder.
};

[[noreturn]] void reject_shared_output(const std::string& writer, const std::string& other) {
  reject("{}: this is the same file as {}\nChoose another file for one of them.", writer, other);
}

std::map<FileIdentity, Doomed> doomed_files(const std::string& command, const std::vector<NamedPath>& outputs) {
  std::map<FileIdentity, Doomed> doomed;
  const auto add = [&](const fs::path& path, const Doomed& file) {
    const std::optional<FileIdentity> identity = identity_of(path);
    const Doomed& first = identity ? doomed.emplace(*identity, file).first->second : file;
    if (first.writer != file.writer) reject_shared_output(file.writer, first.writer);
  };
  bool prints = command != "convert";
  for (const NamedPath& output : outputs) {
    const bool is_main = output.flag == "--output";
    if (is_main && (command == "train" || command == "convert")) {
      for (const fs::path& path : command == "train" ? files_at_stake(output.path) : model_files_in(output.path))
        add(path, {output.spelled(), path});
    } else {
      add(output.path == "-" ? "/dev/stdout" : output.path, {output.spelled()});
      prints = prints && !is_main;
    }
  }
  if (prints) add("/dev/stdout", {"standard output"});
  return doomed;
}

/// Those that are not there yet have only their names.
void check_outputs_differ(const std::vector<NamedPath>& outputs) {
  std::map<fs::path, std::string> writers;
  for (const NamedPath& output : outputs) {
    std::error_code absent;
    if (output.path == "-" || fs::exists(output.path, absent)) continue;
    const auto [first, is_new] =
        writers.emplace(fs::weakly_canonical(fs::absolute(output.path), absent), output.spelled());
    if (!is_new && !absent) reject_shared_output(output.spelled(), first->second);
  }
}

bool lies_below(const fs::path& path, const fs::path& folder) {
  std::error_code ignored;
  const fs::path relative = fs::relative(path, folder, ignored);
  return !relative.empty() && relative != "." && *relative.begin() != "..";
}

/// A run may write the `run.toml` that it was given again, and may keep its folder below that of its data.
bool is_runs_own(const NamedPath& input, const fs::path& file, const Doomed& doomed, const FileOptions& files) {
  if (doomed.in_folder.empty()) return false;
  if (input.flag == "--config") return is_config_of_a_run(doomed.in_folder);
  return lies_below(*files.output, input.path) && lies_below(file, *files.output) && !fs::is_symlink(file);
}

}  // namespace

void check_inputs_are_spared(const Invocation& invocation) {
  const OptionValues options = invocation.resolve();
  NamedPaths paths = NamedPaths::of(options);
  for (const std::string& file : invocation.request.config_files) paths.inputs.push_back({"--config", file});
  check_outputs_differ(paths.outputs);
  const std::map<FileIdentity, Doomed> doomed = doomed_files(invocation.command.name, paths.outputs);
  if (doomed.empty()) return;
  for (const NamedPath& input : paths.inputs) {
    for (const fs::path& file : files_behind(input)) {
      const std::optional<FileIdentity> identity = identity_of(file);
      const auto found = identity ? doomed.find(*identity) : doomed.end();
      if (found == doomed.end() || is_runs_own(input, file, found->second, options.get<FileOptions>())) continue;
      const auto& [writer, in_folder] = found->second;
      const std::string victim = input.path == "-"    ? input.flag + " (standard input)"
                                 : file == input.path ? input.spelled()
                                                      : fmt::format("{}, of {}", file.string(), input.spelled());
      if (in_folder.empty()) reject("{}: this is {}, which would be lost\nWrite to another file.", writer, victim);
      reject("{}: its {} is {}, which would be lost\nChoose another folder, or move that file out of this one.", writer,
             in_folder.lexically_relative(*options.get<FileOptions>().output).string(), victim);
    }
  }
}

}  // namespace lockstep
