#pragma once

#include <any>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <typeindex>
#include <variant>
#include <vector>

// Each concern has a small struct of options, with their defaults, and declares them beside it. One declaration serves
// the flag, the config file, the help, `run.toml`, C++ and Python.

namespace lockstep {

/// What the user asked to run.
struct Command {
  std::string name;  ///< train, evaluate and so on.
  std::string task;  ///< Empty where there is none, or the model's folder has yet to tell.

  /// "lockstep train classify".
  std::string spelled() const { return "lockstep " + name + (name == "train" && !task.empty() ? " " + task : ""); }
};

template <typename... T>
using PointerToOneOf = std::variant<T*..., std::optional<T>*..., std::vector<std::string>*>;

/// Where an option's value goes: a member of some struct.
struct Field {
  using Pointer = PointerToOneOf<bool, int64_t, double, std::string>;

  template <typename Struct, typename T>
  Field(T Struct::* member)
      : Field(Struct(), [member](std::any& held) -> Pointer { return &(std::any_cast<Struct&>(held).*member); }) {}
  Field(std::any struct_defaults, std::function<Pointer(std::any&)> locate)
      : defaults(std::move(struct_defaults)), within(std::move(locate)) {}

  std::any defaults;                         ///< The whole struct, before any option is set.
  std::function<Pointer(std::any&)> within;  ///< The member, in such a struct.
};

/// The numbers that an option takes.
struct Limits {
  double least = -std::numeric_limits<double>::infinity();
  double most = std::numeric_limits<double>::infinity();
  bool excludes_least = false;
  bool excludes_most = false;
};

constexpr Limits kAny = {};
constexpr Limits kCount = {.least = 1, .most = 1e9};
constexpr Limits kNotNegative = {.least = 0, .most = 1e9};
constexpr Limits kPositive = {.least = 0, .most = 1e9, .excludes_least = true};
constexpr Limits kFraction = {.least = 0, .most = 1, .excludes_least = true, .excludes_most = true};

/// Who must agree on an option's value.
enum Agreement {
  kLocal,   ///< Nobody: it concerns one machine, or names a file whose content is compared instead.
  kShared,  ///< All workers.
  kFixed,   ///< A resumed run too, since it decides the result.
};

struct Option {
  std::string_view name;
  Field field;
  std::string_view placeholder;  ///< Such as "N"; or the choices, "a|b". Empty for a switch.
  std::string_view help;
  Limits limits = {};
  Agreement agreement = kShared;
  /// An option that this one excludes. A flag for either overrides a config file's value for the other.
  std::string_view rival = {};
};

/// Options that the help shows under one title, and that the same commands take.
struct OptionGroup {
  std::string_view title;
  std::vector<std::string_view> commands;
  std::vector<Option> options;
};

using OptionGroups = std::vector<OptionGroup>;

inline OptionGroups operator+(OptionGroups first, const OptionGroups& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace lockstep
