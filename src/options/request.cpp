#include "options/request.h"

#include <algorithm>

#include "base/error.h"
#include "options/config_file.h"

namespace lockstep {
namespace {

/// Applies one source of options. Where it sets one of two rivals, what earlier sources gave the other gives way.
OptionValues apply_source(OptionValues values, const std::vector<Given>& source) {
  const OptionValues applied = values.with_given(source);
  const auto sets = [&](const Option& option) {
    const bool named =
        std::ranges::any_of(source, [&](const Given& given) { return values.find(given.name) == &option; });
    return named && applied.show(option) != "false";
  };
  for (const Option& option : applied.options()) {
    const Option* rival = applied.find(option.rival);
    if (rival == nullptr) continue;
    if (sets(option) && sets(*rival))
      reject("--{} and --{} exclude each other\nGive only one of them.", option.name, rival->name);
    if (sets(option) || sets(*rival)) values = values.without(sets(option) ? *rival : option);
  }
  return values.with_given(source);
}

}  // namespace

Request Request::parse(const OptionValues& declared, std::span<const std::string> arguments) {
  Request request;
  const auto is_flag = [](const std::string& word) { return word.starts_with("--"); };
  for (auto word = arguments.begin(); word != arguments.end();) {
    if (!is_flag(*word)) {
      reject("{} is not an option: options start with --\n`{} --help` lists them.", quote(*word),
             declared.command().spelled());
    }
    const size_t equals = word->find('=');
    Given given{.name = word->substr(2, equals - 2)};
    if (equals != std::string::npos) given.values.push_back(word->substr(equals + 1));
    for (++word; word != arguments.end() && !is_flag(*word); ++word) given.values.push_back(*word);

    const Option* option = declared.find(given.name);
    const auto earlier = std::ranges::find(request.flags, given.name, &Given::name);
    if (given.name == "config") {
      if (given.values.size() != 1) reject("--config: takes one file");
      std::ranges::move(read_config(given.values[0]), std::back_inserter(request.config));
      request.config_files.push_back(given.values[0]);
    } else if (option != nullptr && takes_several(*option) && earlier != request.flags.end()) {
      std::ranges::move(given.values, std::back_inserter(earlier->values));
    } else {
      request.flags.push_back(std::move(given));
    }
  }
  return request;
}

OptionValues Request::resolve(const OptionValues& defaults) const {
  return apply_source(apply_source(defaults, config), flags);
}

}  // namespace lockstep
