#include "options/config_file.h"

#include <toml++/toml.h>

#include "base/error.h"
#include "io/line_reader.h"

namespace lockstep {
namespace {

std::string as_text(const toml::node& node, const std::string& where) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* integer = node.as_integer()) return std::to_string(integer->get());
  if (const auto* number = node.as_floating_point()) return fmt::format("{}", number->get());
  if (const auto* truth = node.as_boolean()) return truth->get() ? "true" : "false";
  reject("{}: expected a string, a number, true or false", where);
}

void collect(const toml::table& table, const std::string& file, std::vector<Given>& options) {
  for (const auto& [key, node] : table) {
    if (const auto* group = node.as_table(); group != nullptr && !group->is_inline()) {
      collect(*group, file, options);
      continue;
    }
    Given given{.name = std::string(key.str()), .where = fmt::format("{}:{}", file, key.source().begin.line)};
    if (const auto* list = node.as_array()) {
      for (const toml::node& item : *list) given.values.push_back(as_text(item, given.where));
    } else {
      given.values.push_back(as_text(node, given.where));
    }
    options.push_back(std::move(given));
  }
}

}  // namespace

std::vector<Given> read_config(const std::filesystem::path& path) {
  std::string text;
  LineReader lines(path, Detect::from_whole_file);
  while (const auto line = lines.next()) text += std::string(*line) + '\n';
  try {
    std::vector<Given> options;
    collect(toml::parse(text), path.string(), options);
    return options;
  } catch (const toml::parse_error& error) {
    reject("{}:{}: not valid TOML: {}", path.string(), error.source().begin.line, error.description());
  }
}

std::string write_config(const OptionValues& values) {
  std::string text = fmt::format("# {} --config run.toml\n", values.command().spelled());
  for (const Option& option : values.options()) {
    const std::optional<std::string> value = values.show(option);
    if (value && option.name != "dry-run" && option.name != "resume" && option.name != "overwrite") {
      text += fmt::format("{} = {}\n", option.name, *value);
    }
  }
  return text;
}

}  // namespace lockstep
