#include "options/values.h"

#include <algorithm>

#include "base/error.h"
#include "base/numbers.h"
#include "io/json.h"

namespace lockstep {
namespace {

/// One option being set.
struct Assignment {
  const Option& option;
  const Given& given;
  bool negated;

  std::string where() const {
    return given.where.empty() ? fmt::format("--{}", option.name) : fmt::format("{}: {}", given.where, option.name);
  }

  const std::string& only_value() const {
    if (given.values.empty()) reject("{}: needs a value: --{} {}", where(), option.name, option.placeholder);
    if (given.values.size() > 1) reject("{}: takes one value, and got {}", where(), list_names(given.values));
    return given.values[0];
  }

  void check_limits(double value) const {
    const Limits& limits = option.limits;
    if (value < limits.least || (limits.excludes_least && value == limits.least)) {
      reject("{}: found {}, expected {} {}", where(), only_value(), limits.excludes_least ? "more than" : "at least",
             limits.least);
    }
    if (value > limits.most || (limits.excludes_most && value == limits.most)) {
      reject("{}: found {}, expected {} {}", where(), only_value(), limits.excludes_most ? "less than" : "at most",
             limits.most);
    }
  }

  void read(bool& value) const {
    const std::string word = given.values.empty() ? "true" : only_value();
    if (word != "true" && word != "false") reject("{}: found {}, expected true or false", where(), quote(word));
    value = (word == "true") != negated;
  }

  void read(int64_t& value) const {
    const std::optional<int64_t> number = parse_integer(only_value());
    if (!number) reject("{}: found {}, expected a whole number", where(), quote(only_value()));
    check_limits(static_cast<double>(*number));
    value = *number;
  }

  void read(double& value) const {
    const std::optional<double> number = parse_number(only_value());
    if (!number) reject("{}: found {}, expected a number", where(), quote(only_value()));
    check_limits(*number);
    value = *number;
  }

  void read(std::string& value) const {
    value = only_value();
    if (value.empty()) reject("{}: the value is empty; expected {}", where(), option.placeholder);
    if (option.placeholder.find('|') == std::string_view::npos) return;
    const bool listed = fmt::format("|{}|", option.placeholder).find('|' + value + '|') != std::string::npos;
    if (!listed || value.find('|') != std::string::npos) {
      reject("{}: found {}, expected one of {}", where(), quote(value), option.placeholder);
    }
  }

  void read(std::vector<std::string>& values) const {
    values = given.values.empty() ? std::vector{only_value()} : given.values;
  }

  template <typename T>
  void read(std::optional<T>& value) const {
    read(value.emplace());
  }
};

std::string with_dashes(std::string name) {
  std::ranges::replace(name, '_', '-');
  return name;
}

[[noreturn]] void reject_unknown(const Command& command, const Given& given) {
  const std::string name = with_dashes(given.name);
  const std::string where = given.where.empty() ? "--" + name : fmt::format("{}: {}", given.where, quote(given.name));
  std::vector<std::string> names;
  for (const Option* option : options_of(command)) names.emplace_back(option->name);
  const std::string nearest = nearest_name(name, names);
  const std::string model =
      command.name != "train" && !command.task.empty() ? " with a " + command.task + " model" : "";
  reject("{}: unknown option for `{}`{}\n{}`{} --help` lists the options.", where, command.spelled(), model,
         nearest.empty() ? "" : fmt::format("Did you mean {}{}? ", given.where.empty() ? "--" : "", nearest),
         command.spelled());
}

std::optional<std::string> show(bool value) { return value ? "true" : "false"; }
std::optional<std::string> show(int64_t value) { return std::to_string(value); }
std::optional<std::string> show(double value) { return fmt::format("{}", value); }
std::optional<std::string> show(const std::string& value) { return json_line(value); }  // JSON's escapes are TOML's.
std::optional<std::string> show(const std::vector<std::string>& values) { return json_line(values); }
template <typename T>
std::optional<std::string> show(const std::optional<T>& value) {
  return value ? show(*value) : std::nullopt;
}

}  // namespace

bool is_switch(const Option& option) { return option.placeholder.empty(); }

bool takes_several(const Option& option) {
  return std::holds_alternative<std::vector<std::string> Settings::*>(option.field);
}

const Option* find_option(const Command& command, std::string name, bool& negated) {
  name = with_dashes(std::move(name));
  for (const Option* option : options_of(command)) {
    negated = is_switch(*option) && name.starts_with("no-") && name.substr(3) == option->name;
    if (negated || name == option->name) return option;
  }
  return nullptr;
}

void apply_options(const Command& command, const std::vector<Given>& options, Settings& settings) {
  for (const Given& given : options) {
    bool negated = false;
    const Option* option = find_option(command, given.name, negated);
    if (option == nullptr) reject_unknown(command, given);
    std::visit([&](auto field) { Assignment{*option, given, negated}.read(settings.*field); }, option->field);
  }
}

void reset_option(const Option& option, Settings& settings) {
  const Settings defaults;
  std::visit([&](auto field) { settings.*field = defaults.*field; }, option.field);
}

std::optional<std::string> show_value(const Option& option, const Settings& settings) {
  return std::visit([&](auto field) { return show(settings.*field); }, option.field);
}

std::map<std::string, std::string> fixed_options(const Command& command, const Settings& settings) {
  std::map<std::string, std::string> values;
  for (const Option* option : options_of(command)) {
    if (option->on_resume != OnResume::must_match) continue;
    values[fmt::format("--{}", option->name)] = show_value(*option, settings).value_or("not set");
  }
  return values;
}

}  // namespace lockstep
