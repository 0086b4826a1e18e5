#pragma once

#include <map>
#include <memory>
#include <span>

#include "options/declarations.h"

namespace lockstep {

/// An option as someone wrote it.
struct Given {
  std::string name;                 ///< With dashes or underscores; a switch may start with "no-".
  std::vector<std::string> values;  ///< None for a switch that is simply on.
  std::string where;                ///< For messages, such as "run.toml:3"; empty for a flag.
};

/// An option of one command, with its place in the help.
struct ListedOption : Option {
  std::string_view title;
  std::string scope;  ///< The models that it is for, where it is not for all.
  bool hidden = false;
};

bool is_switch(const Option& option);
bool takes_several(const Option& option);

/// The options that a command takes, and their values in their structs. It never changes: each `with` makes another.
class OptionValues {
 public:
  OptionValues() : OptionValues({}, {}) {}
  /// With the declared defaults. The names differ.
  OptionValues(Command command, std::vector<ListedOption> options);

  const Command& command() const { return command_; }
  std::span<const ListedOption> options() const { return *options_; }
  /// The option that `name`, or a switch's "no-" form, stands for; or null.
  const Option* find(std::string_view name) const;

  /// One concern's options. Those that the command does not take have their defaults.
  template <typename Struct>
  const Struct& get() const {
    static const Struct defaults;
    const auto found = structs_.find(typeid(Struct));
    return found != structs_.end() ? std::any_cast<const Struct&>(found->second) : defaults;
  }

  /// For a concern that has worked out, from the data, the model or the machine, the options that were left out.
  template <typename Struct>
  OptionValues with(Struct settled) const {
    OptionValues next = *this;
    next.structs_[typeid(Struct)] = std::move(settled);
    return next;
  }

  /// The same for one option, unless it has a value.
  template <typename Struct, typename T>
  OptionValues with_default(std::optional<T> Struct::* member, std::type_identity_t<std::optional<T>> value) const {
    Struct settled = get<Struct>();
    if (!(settled.*member)) settled.*member = std::move(value);
    return with(std::move(settled));
  }

  /// Sets each option in turn, so the later wins. Throws an InputError for one that the command does not take, or
  /// whose value is not of its type or within its limits.
  OptionValues with_given(std::span<const Given> given) const;
  /// With the declared default of one option.
  OptionValues without(const Option& option) const;

  /// The value as TOML; nothing if it is unset.
  std::optional<std::string> show(const Option& option) const;
  /// The values of an option that takes text; none if it is unset, or of another type.
  std::vector<std::string> texts(const Option& option) const;
  /// The values, by flag, of the options that need at least this much agreement.
  std::map<std::string, std::string> show_all(Agreement least) const;

 private:
  Field::Pointer value_of(const Option& option);

  Command command_;
  std::shared_ptr<const std::vector<ListedOption>> options_;
  std::map<std::type_index, std::any> structs_;
};

}  // namespace lockstep
