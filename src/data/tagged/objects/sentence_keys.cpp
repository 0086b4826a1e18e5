#include "data/tagged/objects/sentence_keys.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "data/annotations.h"
#include "data/cells.h"
#include "data/column_names.h"
#include "data/tagged/objects/annotation_values.h"

namespace lockstep {
namespace {

constexpr size_t kMostKeysAccounted = 256;

Json::const_iterator find_tokens(const Json& object) {
  return find_any(object, {"tokens", "words", "tokenized_text", "token"});
}

Json::const_iterator find_text(const Json& object) { return find_any(object, {"text", "sentence"}); }

bool is_bookkeeping(std::string_view key) { return has_role(key, Role::id) || is_bookkeeping_key(key); }

bool is_prose(const Json& value) {
  if (!value.is_string()) return false;
  // A few words, or a few characters of a script that has no spaces.
  const std::string& text = value.get_ref<const std::string&>();
  const auto is_wide = [](char byte) { return static_cast<uint8_t>(byte) >= 0xE0; };
  return std::ranges::count(text, ' ') >= 3 || std::ranges::count_if(text, is_wide) >= 8;
}

/// The keys whose values pass `test`.
template <typename Test>
std::vector<std::string> keys_where(const Json& object, Test test) {
  std::vector<std::string> keys;
  for (const auto& [key, value] : object.items()) {
    if (!is_bookkeeping(key) && test(value)) keys.push_back(key);
  }
  return keys;
}

std::vector<std::string> characters_of(std::string_view text) {
  std::vector<std::string> characters;
  for (const char byte : text) {
    if ((byte & 0xC0) != 0x80 || characters.empty()) characters.emplace_back();
    characters.back() += byte;
  }
  return characters;
}

/// Spans count the characters of the text, even where tokens stand beside it.
bool prefers_text(const Json& object, bool omits_spans) {
  if (find_any(object, {"tags", "ner_tags"}) != object.end()) return false;
  if (omits_spans || find_any(object, {"entities", "spans"}) != object.end()) return true;
  const auto labels = find_any(object, {"label", "labels"});
  return labels != object.end() && (labels->empty() || lists_spans(*labels));
}

/// In bytes, of a text or of tokens with a space between them.
size_t text_size(const Json& input) {
  size_t bytes = 0;
  for (const Json& part : input)
    bytes += (bytes > 0 ? 1 : 0) + (part.is_string() ? part.get_ref<const std::string&>().size() : 0);
  return bytes;
}

/// Spans need a text, so one is made of the words.
void join_tokens(GivenSentence& given) {
  given.tokens = std::move(given.sentence.words);
  given.sentence = {.text = fmt::to_string(fmt::join(given.tokens, " "))};
  given.joined = true;
}

std::string all_keys(const Json& object) {
  return list_names(keys_where(object, [](const Json&) { return true; }));
}

}  // namespace

SentenceKeys::SentenceKeys(const TaggedRequest& request) : request_(request), tags_(request.options.labels) {
  const Columns trained = request.trained && request.trained->count == 0 ? *request.trained : Columns();
  const std::string text = request.options.text_column.value_or(trained.text.name);
  const std::string label = request.options.label_column.value_or(trained.label.value_or(Column()).name);
  if (!text.empty()) text_key_ = fold_name(text);
  if (!label.empty()) label_key_ = fold_name(label);
}

SentenceKeys::Item SentenceKeys::find_input(const Json& object, bool text_first, const std::string& where) const {
  const std::optional<std::string>& flag = request_.options.text_column;
  if (const Item named = text_key_ ? find_any(object, {*text_key_}) : object.end(); named != object.end()) return named;
  if (!flag) {
    Item text = find_text(object);
    Item tokens = find_tokens(object);
    if (text != object.end() && (text_first || tokens == object.end())) return text;
    if (tokens != object.end()) return tokens;
    // Under another name, the text is the one string there is, unless earlier rows had theirs elsewhere.
    const std::vector<std::string> strings =
        keys_where(object, [](const Json& value) { return value.is_string() && !lists_tags(value); });
    const auto is_input = [](const Use& use) { return use.role == "text" || use.role == "tokens"; };
    if (const auto earlier = std::ranges::find_if(uses_, is_input); earlier != uses_.end()) {
      if (const Item same = object.find(earlier->key); same != object.end() && !same->is_null()) return same;
    } else if (Item usual = find_any(object, {"content", "data", "document"});
               usual != object.end() && usual->is_string()) {
      return usual;
    } else if (strings.size() == 1) {
      return object.find(strings.front());
    }
  }
  reject("{}: found no {}, only: {}\nAdd it, or name another key with --text-column.", where,
         flag ? quote(*flag) : R"("tokens" or "text")", all_keys(object));
}

SentenceKeys::Item SentenceKeys::find_annotation(const Json& object, bool split, const std::string& where) const {
  Item found = label_key_ ? find_any(object, {*label_key_}) : object.end();
  if (found != object.end() || request_.options.label_column) return found;
  Item named = split ? find_any(object, {"tags", "ner_tags", "labels", "label", "ner", "entities", "spans"})
                     : find_any(object, {"entities", "spans", "label", "labels", "ents", "annotations", "annotation",
                                         "ner_tags", "tags", "ner"});
  if (named != object.end() && (named->is_structured() || lists_tags(*named))) return named;
  if (last_label_key_)
    return named != object.end() && named.key() == last_label_key_ ? named
                                                                   : find_any(object, {fold_name(*last_label_key_)});
  const std::vector<std::string> keys =
      keys_where(object, [](const Json& value) { return lists_spans(value) || lists_tags(value); });
  if (keys.size() > 1)
    reject("{}: several keys hold tags or spans: {}\nChoose with --label-column.", where, list_names(keys));
  return keys.empty() ? named : object.find(keys.front());
}

bool SentenceKeys::holds_spans(const Item& annotation, bool split) const {
  const std::string key = fold_name(annotation.key());
  const bool for_spans = key == "entities" || key == "spans";
  if (annotation->is_array() && annotation->empty()) return !split || for_spans || (key == "ner" && !had_tags_);
  if (annotation->is_object() || (annotation->is_array() && annotation->front().is_structured())) return true;
  return for_spans && !lists_tags(*annotation);
}

void SentenceKeys::read_tags(const Json& tags, TaggedSentence& sentence, const std::string& where) const {
  sentence.tags = tags_of(tags, tags_, where);
  if (!sentence.split) {
    sentence.words = split_into_words(sentence.text);
    if (sentence.words.size() != sentence.tags.size()) {
      std::vector<std::string> characters = characters_of(sentence.text);
      if (characters.size() == sentence.tags.size()) sentence.words = std::move(characters);
    }
    sentence.text.clear();
    sentence.split = true;
  }
  if (sentence.tags.size() == sentence.words.size()) return;
  reject("{}: found {} and {}\nGive each token one tag.", where, count_of(std::ssize(sentence.words), "token"),
         count_of(std::ssize(sentence.tags), "tag"));
}

GivenSentence SentenceKeys::read(const Json& object, bool omits_spans, const std::string& where) {
  const Item input = find_input(object, prefers_text(object, omits_spans), where);
  check_text_size(text_size(*input), where);
  const bool split = !input->is_string();
  GivenSentence given{split ? TaggedSentence{.split = true, .words = tokens_of(*input, where)}
                            : TaggedSentence{.text = input->get<std::string>()}};
  TaggedSentence& sentence = given.sentence;
  std::map<const Json*, std::string_view> roles{{&*input, split ? "tokens" : "text"}};
  const Item twin = split ? find_text(object) : find_tokens(object);
  if (twin != object.end()) roles.emplace(&*twin, Accounting::kHarmless);

  const Item annotation = request_.annotated ? find_annotation(object, split, where) : object.end();
  if (annotation != object.end()) last_label_key_ = annotation.key();
  if (annotation != object.end() && holds_spans(annotation, split)) {
    roles[&*annotation] = "spans";
    given.spans = spans_of(*annotation, tags_, where);
    if (split) join_tokens(given);
    if (!split && twin != object.end() && twin->is_array())
      std::transform(twin->begin(), twin->end(), std::back_inserter(given.tokens), cell_text);
  } else if (annotation != object.end()) {
    roles[&*annotation] = "tags";
    had_tags_ = true;
    read_tags(*annotation, sentence, where);
  } else if (request_.annotated && (!omits_spans || split)) {
    reject(
        "{}: found no {}, only: {}\n"
        "Give \"tokens\" with \"tags\", or \"text\" with \"entities\" ([] for none), or name the key with "
        "--label-column.",
        where, quote(request_.options.label_column.value_or(split ? "tags" : "entities")), all_keys(object));
  }
  if (request_.annotated && sentence.words.empty() && is_blank(sentence.text))
    reject("{}: the sentence is empty\nFill it in, or remove this line.", where);
  note(object, roles, sentence.words.size());
  return given;
}

void SentenceKeys::note(const Json& object, const std::map<const Json*, std::string_view>& roles, size_t words) {
  for (const auto& [key, value] : object.items()) {
    auto use = std::ranges::find(uses_, key, &Use::key);
    if (use == uses_.end() && uses_.size() == kMostKeysAccounted) continue;
    if (use == uses_.end()) use = uses_.insert(use, {.key = key});
    if (const auto role = roles.find(&value); role != roles.end()) {
      if (use->role.empty() || use->role == Accounting::kHarmless) use->role = role->second;
    } else if (!use->annotates) {
      // Numbers, one a word, may be tags too; but parts of speech mark no spans.
      const bool numbers = words > 0 && value.is_array() && value.size() == words &&
                           value.front().is_number_integer() && key.find("tag") != std::string::npos &&
                           key.find("pos") == std::string::npos;
      use->annotates = numbers || lists_spans(value) || lists_tags(value);
      use->has_prose |= is_prose(value);
    }
  }
}

void SentenceKeys::account(Accounting& accounting) const {
  for (const Use& use : uses_) {
    const std::string title = quote(use.key);
    if (!use.role.empty()) {
      accounting.used(title, use.role);
    } else if (is_bookkeeping(use.key) || (use.annotates && !request_.annotated)) {
      accounting.harmless(title);
    } else {
      accounting.unused(title);
      if (use.annotates && !label_key_) {
        accounting.warn("{} holds tags or spans too, and is not used\nChoose the key to learn with --label-column.",
                        title);
      } else if (use.has_prose && !use.annotates && !text_key_) {
        accounting.warn("{} holds text too, and is not used\nChoose the key to tag with --text-column.", title);
      }
    }
  }
}

}  // namespace lockstep
