#include "options/help.h"

#include <fmt/ranges.h>

#include <set>

namespace lockstep {
namespace {

std::string describe_option(const ListedOption& option, const OptionValues& defaults) {
  constexpr size_t kHelpColumn = 32;
  std::string value = defaults.show(option).value_or("");
  const bool negatable = is_switch(option) && value != "false";
  std::string usage = fmt::format("  --{}{} {}", negatable ? "[no-]" : "", option.name, option.placeholder);
  if (usage.size() + 1 >= kHelpColumn) usage += '\n' + std::string(kHelpColumn, ' ');
  std::erase(value, '"');
  const bool shown = !value.empty() && value != "false" && value != "[]";
  return fmt::format("{:{}}{}{}{}\n", usage, kHelpColumn, option.help, shown ? " (default: " + value + ")" : "",
                     option.scope.empty() ? "" : " [" + option.scope + "]");
}

}  // namespace

std::string describe_options(const OptionValues& defaults) {
  std::string text;
  std::set<std::string_view> titles;
  for (const ListedOption& first : defaults.options()) {
    if (!titles.insert(first.title).second) continue;
    text += fmt::format("\n{}:\n", first.title);
    for (const ListedOption& option : defaults.options()) {
      if (option.title == first.title && !option.hidden) text += describe_option(option, defaults);
    }
  }
  return text + "\n--config FILE reads any of these from TOML; flags win. Underscores work in place of dashes.\n";
}

}  // namespace lockstep
