#include "commands/guards/out_of_memory.h"

#include <algorithm>

#include "base/error.h"
#include "base/memory.h"
#include "commands/guards/named_files.h"
#include "train/options.h"

namespace lockstep {
namespace {

using Suspects = std::vector<std::string>;

/// Those of `names` that have a value, with it.
Suspects with_values(const OptionValues& options, std::initializer_list<std::string_view> names) {
  Suspects suspects;
  for (const std::string_view name : names) {
    const Option* option = options.find(name);
    std::optional<std::string> value = option != nullptr ? options.show(*option) : std::nullopt;
    if (!value) continue;
    std::erase(*value, '"');
    suspects.push_back(fmt::format("--{} {}", name, *value));
  }
  return suspects;
}

/// The inputs with their sizes, the largest first, without those that are far smaller.
Suspects largest_inputs(const OptionValues& options, const std::function<bool(const NamedPath&)>& counts) {
  std::vector<std::pair<int64_t, std::string>> inputs;
  for (const NamedPath& input : NamedPaths::of(options).inputs) {
    if (!counts(input)) continue;
    int64_t bytes = 0;
    for (const std::filesystem::path& file : files_behind(input)) {
      std::error_code has_none;
      if (const uintmax_t size = std::filesystem::file_size(file, has_none); !has_none)
        bytes += static_cast<int64_t>(size);
    }
    inputs.emplace_back(bytes, input.spelled() + (bytes > 0 ? fmt::format(" ({})", show_bytes(bytes)) : ""));
  }
  std::ranges::sort(inputs, std::greater());
  Suspects suspects;
  for (const auto& [bytes, name] : inputs) {
    const bool unknown = bytes == 0;
    if (unknown || bytes * 10 >= inputs[0].first) suspects.push_back(name);
  }
  return suspects;
}

Suspects joined(Suspects first, const Suspects& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

bool is_model(const NamedPath& input) { return input.flag == "--model" || input.flag == "--keras-weights"; }
bool shapes_model(const NamedPath& input) { return is_model(input) || input.flag == "--features"; }

InputError explain_shortage(const Shortage& shortage, Stage stage, const OptionValues& options) {
  const bool trains = options.command().name == "train";
  const Suspects shape =
      joined(with_values(options, {"hidden", "embedding-dim"}), largest_inputs(options, shapes_model));
  const Suspects data = largest_inputs(options, std::not_fn(is_model));
  Suspects suspects;
  std::string remedy;
  if (stage == Stage::computing) {
    suspects = with_values(options, {"batch-size", "micro-batch-size", "max-length", "samples", "beams"});
    // Only in training is all the data read beforehand.
    suspects = joined(suspects, trains || shortage.tensor_bytes ? shape : data);
    remedy = trains ? "Lower --micro-batch-size, which keeps the result, or one of the others."
                    : "Lower --batch-size, or cut long inputs with --max-length.";
  } else if (shortage.tensor_bytes || data.empty()) {
    suspects = shape;
    remedy = "Choose a smaller model.";
  } else {
    suspects = data;
    remedy = "Give it more memory, or less data at a time.";
  }
  const std::string size = shortage.tensor_bytes ? " for a tensor of " + show_bytes(*shortage.tensor_bytes) : "";
  return InputError(fmt::format("{}: out of memory{} while {}\n{} {}", list_names(suspects), size,
                                stage == Stage::loading ? "loading" : "computing", describe_memory_limit(), remedy));
}

}  // namespace

void blame_memory_on(Stage stage, const OptionValues& options, const Group& group, const std::function<void()>& work) {
  try {
    work();
  } catch (const std::exception& error) {
    const std::optional<Shortage> shortage = shortage_in(error);
    if (!shortage) throw;
    if (known_to_all(error)) group.stop_together(explain_shortage(*shortage, stage, options));
    throw explain_shortage(*shortage, stage, options);
  }
}

}  // namespace lockstep
