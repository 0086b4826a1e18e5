#include "options/request.h"

#include <algorithm>

#include "base/error.h"
#include "options/config_file.h"

namespace lockstep {
namespace {

const Option* option_named(const Command& command, std::string_view name) {
  bool negated = false;
  return find_option(command, std::string(name), negated);
}

bool is_set(const Option& option, const Settings& settings) {
  return show_value(option, settings).value_or("false") != "false";
}

/// Applies one source of options. Where it sets one of two rivals, what earlier sources gave the other gives way.
void apply_source(const Command& command, const std::vector<Given>& source, Settings& settings) {
  Settings alone;
  apply_options(command, source, alone);
  for (const auto& [first_name, second_name] : rival_options()) {
    const Option* first = option_named(command, first_name);
    const Option* second = option_named(command, second_name);
    if (first == nullptr || second == nullptr) continue;
    if (is_set(*first, alone) && is_set(*second, alone)) {
      reject("--{} and --{} exclude each other\nGive only one of them.", first_name, second_name);
    }
    if (is_set(*first, alone)) reset_option(*second, settings);
    if (is_set(*second, alone)) reset_option(*first, settings);
  }
  apply_options(command, source, settings);
}

void check_required(const Command& command, const Settings& settings) {
  if (command.name == "doctor") return;
  const auto require = [&](bool given, std::string_view name) {
    const Option* option = option_named(command, name);
    if (given || option == nullptr) return;
    reject("--{} is required\n`{}` needs --{} {}: {}.", name, command.spelled(), name, option->placeholder,
           option->help);
  };
  require(!settings.train.empty(), "train");
  require(settings.output || (command.name != "train" && command.name != "convert"), "output");
  require(settings.model || command.name == "train", "model");
  require(settings.data.has_value(), "data");
}

void check_together(const Settings& settings) {
  if (settings.grad_accum_steps > settings.batch_size) {
    reject(
        "--grad-accum-steps {0} is more than --batch-size {1}, which counts the examples in one whole update\n"
        "Lower --grad-accum-steps; or, for {0} micro-batches of {1} examples each, give --batch-size {2}.",
        *settings.grad_accum_steps, settings.batch_size, *settings.grad_accum_steps * settings.batch_size);
  }
  if (!settings.valid && !settings.valid_fraction) {
    const char* flag = settings.patience      ? "patience"
                       : settings.best_metric ? "best-metric"
                       : settings.eval_every  ? "eval-every"
                                              : nullptr;
    if (flag != nullptr) reject("--{} needs validation examples\nAdd --valid FILE or --valid-fraction 0.1.", flag);
  }
}

}  // namespace

Request Request::parse(Command command, std::span<const std::string> arguments) {
  Request request{.command = std::move(command)};
  const auto is_flag = [](const std::string& word) { return word.starts_with("--"); };
  for (auto word = arguments.begin(); word != arguments.end();) {
    if (!is_flag(*word)) {
      reject("{} is not an option: options start with --\n`{} --help` lists them.", quote(*word),
             request.command.spelled());
    }
    const size_t equals = word->find('=');
    Given given{.name = word->substr(2, equals - 2)};
    if (equals != std::string::npos) given.values.push_back(word->substr(equals + 1));
    for (++word; word != arguments.end() && !is_flag(*word); ++word) given.values.push_back(*word);

    const Option* option = option_named(request.command, given.name);
    const auto earlier = std::ranges::find(request.flags, given.name, &Given::name);
    if (given.name == "config") {
      if (given.values.size() != 1) reject("--config: takes one file");
      std::ranges::move(read_config(given.values[0]), std::back_inserter(request.config));
    } else if (option != nullptr && takes_several(*option) && earlier != request.flags.end()) {
      std::ranges::move(given.values, std::back_inserter(earlier->values));
    } else {
      request.flags.push_back(std::move(given));
    }
  }
  return request;
}

Settings Request::resolve(const std::vector<Given>& defaults) const {
  Settings settings;
  for (const Given& given : defaults) {
    // A model's folder has values for options that only some commands take.
    if (option_named(command, given.name) != nullptr) apply_options(command, {given}, settings);
  }
  apply_source(command, config, settings);
  apply_source(command, flags, settings);
  check_required(command, settings);
  check_together(settings);
  return settings;
}

}  // namespace lockstep
