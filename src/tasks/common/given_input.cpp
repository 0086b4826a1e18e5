#include "tasks/common/given_input.h"

#include "data/cells.h"
#include "data/json_objects.h"
#include "io/charset.h"

namespace lockstep {
namespace {

using Keys = std::vector<std::string>;

/// Printing recurses, so a value of unknown depth is only named.
std::string describe_given(const Json& value) {
  if (value.is_array()) return fmt::format("a list of {}", value.size());
  return value.is_object() ? "an object" : json_line(value).substr(0, 60);
}

Json require_text(const Json& value) {
  if (!value.is_string()) reject("found {}, expected a text", describe_given(value));
  const size_t fault = find_invalid_utf8(value.get_ref<const std::string&>());
  if (fault != std::string::npos) reject("the text is not UTF-8, from byte {}\nConvert it first.", fault);
  return value;
}

Json require_texts(const Json& list) {
  for (const Json& item : list) require_text(item);
  return list;
}

Keys keys_for(const std::string& trained, Keys usual) {
  if (!trained.empty() && std::ranges::count(usual, trained) == 0) usual.insert(usual.begin(), trained);
  return usual;
}

const Json* find_first(const Json& object, const Keys& keys) {
  for (const std::string& key : keys) {
    if (const Json* value = find_key(object, key); value != nullptr && !value->is_null()) return value;
  }
  return nullptr;
}

const Json& require_first(const Json& object, const Keys& keys) {
  if (const Json* value = find_first(object, keys)) return *value;
  reject("the object has no value for {}\nAdd it under one of these keys: {}.", quote(keys[0]), list_names(keys));
}

}  // namespace

Json given_texts(const Json& given, const std::optional<Columns>& trained) {
  if (given.is_array()) {
    if (given.size() == 1 || given.size() == 2) return require_texts(given);
    reject("found {}, expected a text or a pair of texts", describe_given(given));
  }
  if (!given.is_object()) return Json::array({require_text(given)});
  Json texts = Json::array({require_text(require_first(given, keys_for(trained ? trained->text.name : "", {"text"})))});
  const Keys pair_keys = keys_for(trained && trained->text_pair ? trained->text_pair->name : "", {"text_pair"});
  if (const Json* pair = find_first(given, pair_keys)) texts.push_back(require_text(*pair));
  return texts;
}

Json given_sentence(const Json& given, const std::optional<Columns>& trained) {
  const Keys keys = keys_for(trained ? trained->text.name : "", {"tokens", "words", "text", "sentence"});
  const Json& sentence = given.is_object() ? require_first(given, keys) : given;
  return sentence.is_array() ? require_texts(sentence) : require_text(sentence);
}

std::string given_node(const Json& given, const std::optional<std::string>& trained) {
  const Keys keys = keys_for(trained.value_or(""), {"node", "id"});
  const Json& id = given.is_object() ? require_first(given, keys) : given;
  if (id.is_number_integer()) return id.dump();
  if (!id.is_string()) reject("found {}, expected a node's id: a string or a whole number", describe_given(id));
  return std::string(trim_cell(require_text(id).get<std::string>()));
}

}  // namespace lockstep
