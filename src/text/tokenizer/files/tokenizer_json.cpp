#include "text/tokenizer/files/tokenizer_json.h"

#include <cmath>

#include "io/files.h"
#include "text/tokenizer/files/added_tokens.h"
#include "text/tokenizer/files/vocabulary_files.h"

namespace lockstep {
namespace {

/// Builds a tree in linear time, and at a third of the cost of `parse_json`: it never looks a key up. A file may hold a
/// quarter of a million tokens, and every command reads it.
class TreeBuilder final : public Json::json_sax_t {
 public:
  Json tree;

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(int64_t value) override { return add(value); }
  bool number_unsigned(uint64_t value) override { return add(value); }
  bool number_float(double value, const std::string& /*text*/) override { return add(value); }
  bool string(std::string& value) override { return add(value); }
  bool binary(Json::binary_t& /*value*/) override { return false; }
  bool start_object(size_t /*size*/) override { return open(true); }
  bool start_array(size_t /*size*/) override { return open(false); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }
  bool key(std::string& name) override {
    levels_.back().keys.push_back(name);
    return true;
  }
  bool parse_error(size_t /*place*/, const std::string& /*token*/, const Json::exception& /*error*/) override {
    return false;
  }

 private:
  struct Level {
    bool is_object;
    std::vector<std::string> keys;
    std::vector<Json> values;
  };

  bool add(Json value) {
    (levels_.empty() ? tree : levels_.back().values.emplace_back()) = std::move(value);
    return true;
  }

  bool open(bool is_object) {
    levels_.push_back({is_object});
    levels_.back().values.reserve(2);
    return levels_.size() <= kDeepestJson;
  }

  bool close() {
    Level level = std::move(levels_.back());
    levels_.pop_back();
    if (!level.is_object) return add(std::move(level.values));
    Json::object_t object;
    object.reserve(level.keys.size());
    for (size_t i = 0; i < level.keys.size(); ++i)
      object.emplace_back(std::move(level.keys[i]), std::move(level.values[i]));
    return add(std::move(object));
  }

  std::vector<Level> levels_;
};

Json take_field(Json& object, const std::string& key) {
  Json value;
  if (const auto found = object.find(key); found != object.end()) {
    value = std::move(*found);
    object.erase(found);
  }
  return value;
}

void read_scored_pieces(const Json& pieces, TokenizerSpec& spec) {
  std::vector<std::string_view> tokens;
  for (const Json& piece : pieces) {
    if (!piece.is_array() || piece.size() != 2 || !piece[0].is_string() || !piece[1].is_number())
      reject("{}: found {} in the vocabulary, where a piece and its score were expected", spec.stages.where,
             quote(json_line(piece)));
    tokens.emplace_back(piece[0].get_ref<const std::string&>());
    spec.scores.push_back(piece[1].get<double>());
  }
  spec.vocabulary = Vocabulary(tokens);
}

void read_numbered_tokens(const Json::object_t& ids, TokenizerSpec& spec) {
  std::vector<std::pair<std::string, uint64_t>> entries;
  for (const auto& [token, id] : ids)
    entries.emplace_back(token, id.is_number_unsigned() ? id.get<uint64_t>() : UINT64_MAX);
  spec.vocabulary = numbered_vocabulary(entries, spec.model_type() == "WordPiece", spec.stages.where);
}

void read_merges(const Json& merges, TokenizerSpec& spec) {
  const auto text = [](const Json& value) -> std::string_view { return value.get_ref<const std::string&>(); };
  const std::string& where = spec.stages.where;
  for (const Json& merge : merges) {
    if (merge.is_array() && merge.size() == 2 && merge[0].is_string() && merge[1].is_string()) {
      spec.merges.push_back(merge_of(text(merge[0]), text(merge[1]), spec.vocabulary, where));
    } else if (merge.is_string()) {
      spec.merges.push_back(merge_of(text(merge), spec.vocabulary, where));
    } else {
      reject("{}: found the merge {}, where two tokens were expected", where, quote(json_line(merge)));
    }
  }
}

/// A score takes its fewest digits, as in the files that it came from: other digits could change its last bit there.
std::string vocabulary_as_text(const TokenizerSpec& spec) {
  const bool is_scored = !spec.scores.empty();
  std::string text;
  for (int32_t id = 0; id < spec.vocabulary.size(); ++id) {
    const std::string token = Json(spec.token(id)).dump();
    if (is_scored) {
      text += fmt::format(",[{},{}]", token, spec.scores[id]);
    } else if (spec.vocabulary.find(spec.token(id)) == id) {
      text += fmt::format(",{}:{}", token, id);
    }
  }
  text[0] = is_scored ? '[' : '{';
  return text + (is_scored ? ']' : '}');
}

std::string with_field(std::string object, std::string_view key, std::string_view value) {
  object.pop_back();
  return fmt::format("{},\"{}\":{}}}", object, key, value);
}

/// As strings where that is clear, since older libraries read no other form.
Json merges_as_json(const TokenizerSpec& spec) {
  const auto has_space = [&](int32_t id) { return spec.token(id).find(' ') != std::string_view::npos; };
  const bool apart = std::ranges::any_of(
      spec.merges, [&](const auto& merge) { return has_space(merge.first) || has_space(merge.second); });
  Json merges = Json::array();
  for (const auto& [left, right] : spec.merges) {
    merges.push_back(apart ? Json::array({spec.token(left), spec.token(right)})
                           : Json(fmt::format("{} {}", spec.token(left), spec.token(right))));
  }
  return merges;
}

}  // namespace

TokenizerSpec read_tokenizer_json(const std::filesystem::path& path) {
  TreeBuilder builder;
  const bool is_object = Json::sax_parse(read_file(path), &builder) && builder.tree.is_object();
  Json file = is_object ? std::move(builder.tree) : read_json(path);  // This throws the right error.

  TokenizerSpec spec{.stages = {.where = path.string()}};
  Json model = take_field(file, "model");
  if (!model.is_object()) reject("{}: it has no \"model\"\nExpected a file that `tokenizers` saved.", path.string());
  const Json vocabulary = take_field(model, "vocab");
  const Json merges = take_field(model, "merges");
  if (!model.contains("type")) {  // Early files leave it out.
    model["type"] = vocabulary.is_array()                        ? "Unigram"
                    : merges.is_array()                          ? "BPE"
                    : model.contains("max_input_chars_per_word") ? "WordPiece"
                                                                 : "WordLevel";
  }
  for (const char* key : {"added_tokens", "normalizer", "pre_tokenizer", "post_processor", "decoder"})
    spec.stages.json[key] = take_field(file, key);
  spec.stages.json["model"] = std::move(model);

  if (!vocabulary.is_structured() || vocabulary.empty()) reject("{}: the vocabulary is empty", path.string());
  if (vocabulary.is_array()) {
    read_scored_pieces(vocabulary, spec);
  } else {
    read_numbered_tokens(vocabulary.get_ref<const Json::object_t&>(), spec);
  }
  read_merges(merges, spec);
  return spec;
}

void write_tokenizer_json(const std::filesystem::path& path, const TokenizerSpec& spec) {
  Json file = {{"version", "1.0"}, {"truncation", nullptr}, {"padding", nullptr}, {"added_tokens", Json::array()}};
  for (const AddedToken& token : spec.added) {
    file["added_tokens"].push_back({{"id", token.id}});
    file["added_tokens"].back().update(added_token_as_json(token));
  }
  file.update(spec.stages.json);
  Json model = take_field(file, "model");
  if (spec.model_type() == "BPE") model["merges"] = merges_as_json(spec);
  write_file(path,
             with_field(file.dump(), "model", with_field(model.dump(), "vocab", vocabulary_as_text(spec))) + '\n');
}

}  // namespace lockstep
