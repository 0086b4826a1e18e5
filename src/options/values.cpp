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

std::string with_dashes(std::string_view given) {
  std::string name(given);
  std::ranges::replace(name, '_', '-');
  return name;
}

[[noreturn]] void reject_unknown(const OptionValues& declared, const Given& given) {
  const Command& command = declared.command();
  const std::string name = with_dashes(given.name);
  const std::string where = given.where.empty() ? "--" + name : fmt::format("{}: {}", given.where, quote(given.name));
  std::vector<std::string> names;
  for (const Option& option : declared.options()) names.emplace_back(option.name);
  const std::string nearest = nearest_name(name, names);
  const std::string model =
      command.name != "train" && !command.task.empty() ? " with a " + command.task + " model" : "";
  reject("{}: unknown option for `{}`{}\n{}`{} --help` lists the options.", where, command.spelled(), model,
         nearest.empty() ? "" : fmt::format("Did you mean {}{}? ", given.where.empty() ? "--" : "", nearest),
         command.spelled());
}

std::optional<std::string> as_toml(bool value) { return value ? "true" : "false"; }
std::optional<std::string> as_toml(int64_t value) { return std::to_string(value); }
std::optional<std::string> as_toml(double value) { return fmt::format("{}", value); }
std::optional<std::string> as_toml(const std::string& value) { return json_line(value); }  // JSON's escapes are TOML's.
std::optional<std::string> as_toml(const std::vector<std::string>& values) { return json_line(values); }
template <typename T>
std::optional<std::string> as_toml(const std::optional<T>& value) {
  return value ? as_toml(*value) : std::nullopt;
}

}  // namespace

bool is_switch(const Option& option) { return option.placeholder.empty(); }

bool takes_several(const Option& option) {
  std::any defaults = option.field.defaults;
  return std::holds_alternative<std::vector<std::string>*>(option.field.within(defaults));
}

OptionValues::OptionValues(Command command, std::vector<ListedOption> options)
    : command_(std::move(command)), options_(std::make_shared<std::vector<ListedOption>>(std::move(options))) {
  for (const Option& option : *options_) structs_.try_emplace(option.field.defaults.type(), option.field.defaults);
}

const Option* OptionValues::find(std::string_view name) const {
  const std::string dashed = with_dashes(name);
  const auto found = std::ranges::find_if(*options_, [&](const Option& option) {
    return dashed == option.name || (is_switch(option) && dashed.starts_with("no-") && dashed.substr(3) == option.name);
  });
  return found != options_->end() ? &*found : nullptr;
}

Field::Pointer OptionValues::value_of(const Option& option) {
  return option.field.within(structs_.at(option.field.defaults.type()));
}

OptionValues OptionValues::with_given(std::span<const Given> given) const {
  OptionValues next = *this;
  for (const Given& one : given) {
    const Option* option = find(one.name);
    if (option == nullptr) reject_unknown(*this, one);
    const Assignment assignment{*option, one, with_dashes(one.name) != option->name};
    std::visit([&](auto* value) { assignment.read(*value); }, next.value_of(*option));
  }
  return next;
}

OptionValues OptionValues::without(const Option& option) const {
  OptionValues next = *this;
  std::any defaults = option.field.defaults;
  std::visit([&](auto* value) { *value = *std::get<decltype(value)>(option.field.within(defaults)); },
             next.value_of(option));
  return next;
}

std::optional<std::string> OptionValues::show(const Option& option) const {
  std::any values = structs_.at(option.field.defaults.type());
  return std::visit([](const auto* value) { return as_toml(*value); }, option.field.within(values));
}

std::vector<std::string> OptionValues::texts(const Option& option) const {
  std::any values = structs_.at(option.field.defaults.type());
  const Field::Pointer value = option.field.within(values);
  if (const auto* several = std::get_if<std::vector<std::string>*>(&value)) return **several;
  if (const auto* one = std::get_if<std::string*>(&value)) return {**one};
  if (const auto* any = std::get_if<std::optional<std::string>*>(&value); any != nullptr && **any) return {***any};
  return {};
}

std::map<std::string, std::string> OptionValues::show_all(Agreement least) const {
  std::map<std::string, std::string> values;
  for (const Option& option : *options_) {
    if (option.agreement >= least) values[fmt::format("--{}", option.name)] = show(option).value_or("not set");
  }
  return values;
}

}  // namespace lockstep
