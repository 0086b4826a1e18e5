#include "api/arguments.h"

#include <fmt/ranges.h>

#include "base/error.h"
#include "commands/invocation.h"

namespace lockstep {
namespace {

std::string as_word(const std::string& name, const Json& value) {
  if (value.is_structured() || value.is_null()) {
    reject("--{}: found {}, expected a string, a number, true or false", name, value.type_name());
  }
  if (value.is_number_float()) return fmt::format("{}", value.get<double>());
  std::string word = value.is_string() ? value.get<std::string>() : value.dump();
  if (word.find('\0') != std::string::npos) reject("--{}: the value {} holds a zero byte", name, quote(word));
  return word;
}

std::vector<std::string> as_words(const OptionValues& declared, const std::string& name, const Json& value) {
  if (!value.is_array()) return {as_word(name, value)};
  if (value.empty()) reject("--{}: the list is empty", name);
  std::vector<std::string> words;
  for (const Json& item : value) words.push_back(as_word(name, item));
  const Option* option = declared.find(name);
  if (option == nullptr || takes_several(*option) || words.size() == 1) return words;
  if (option->placeholder.find(',') == std::string_view::npos) {
    reject("--{}: takes one value, and got {}", option->name, list_names(words));
  }
  return {fmt::format("{}", fmt::join(words, ","))};
}

}  // namespace

std::vector<std::string> as_flags(const Command& command, const Options& options) {
  const OptionValues declared = Invocation{command}.defaults();
  std::vector<std::string> flags;
  for (const auto& [name, value] : options) {
    if (value.is_null()) continue;
    if (name.find('=') != std::string::npos) reject("{} is not the name of an option", quote(name));
    // With the equals sign, no value can be taken for a flag.
    for (const std::string& word : as_words(declared, name, value)) flags.push_back(fmt::format("--{}={}", name, word));
  }
  return flags;
}

}  // namespace lockstep
