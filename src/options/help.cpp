#include "options/help.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

namespace lockstep {
namespace {

/// `train node` takes these only to say why they do nothing for a graph.
bool is_idle(const Option& option, const Command& command) {
  return command.task == "node" && (option.name == "model" || option.name == "recompute");
}

/// The models that a group is for, where the command has yet to learn its task from one.
std::string scope_of(const OptionGroup& group, const Command& command) {
  if (group.tasks.empty() || !command.task.empty()) return "";
  const bool all_text = std::ranges::count(group.tasks, "classify") > 0 && std::ranges::count(group.tasks, "lm") > 0;
  return all_text ? " [text models]" : fmt::format(" [{}]", fmt::join(group.tasks, ", "));
}

std::string describe_option(const Option& option, const Settings& settings) {
  constexpr size_t kHelpColumn = 32;
  std::string value = show_value(option, settings).value_or("");
  const bool negatable = is_switch(option) && value != "false";
  std::string usage = fmt::format("  --{}{} {}", negatable ? "[no-]" : "", option.name, option.placeholder);
  if (usage.size() + 1 >= kHelpColumn) usage += '\n' + std::string(kHelpColumn, ' ');
  std::erase(value, '"');
  const bool shown = !value.empty() && value != "false" && value != "[]";
  return fmt::format("{:{}}{}{}", usage, kHelpColumn, option.help, shown ? " (default: " + value + ")" : "");
}

}  // namespace

std::string describe_options(const Command& command, const std::vector<Given>& defaults) {
  Settings settings;
  apply_options(command, defaults, settings);
  std::string text;
  std::string_view title;
  for (const OptionGroup& group : option_groups()) {
    if (!group.serves(command)) continue;
    if (std::exchange(title, group.title) != group.title) text += fmt::format("\n{}:\n", title);
    for (const Option& option : group.options) {
      if (!is_idle(option, command)) text += describe_option(option, settings) + scope_of(group, command) + '\n';
    }
  }
  return text + "\n--config FILE reads any of these from TOML; flags win. Underscores work in place of dashes.\n";
}

}  // namespace lockstep
