#include "text/tokenizer/files/bert_files.h"

#include "text/tokenizer/files/vocabulary_files.h"
#include "text/tokenizer/unicode.h"

namespace lockstep {

namespace fs = std::filesystem;

namespace {

/// Transformers prefers tokenizer.json, so a model whose two files differ gets other ids there.
void warn_if_different(const Vocabulary& text, const Vocabulary& json, const fs::path& text_file, const Log& log) {
  for (int32_t id = 0; id < json.size(); ++id) {
    const std::string_view token = json.token(id);
    const bool can_match = token.find(' ') == std::string_view::npos;
    if (!can_match || (id < text.size() && trim_end(text.token(id)) == trim_end(token))) continue;
    return log.warn("{}:{}: tokenizer.json has {} here instead\nUsing vocab.txt; delete it to use tokenizer.json.",
                    text_file.string(), id + 1, quote(token));
  }
}

/// BERT's tokenizer splits Chinese into characters, and so can never give a token that is a word of several.
void warn_of_chinese_words(const Vocabulary& vocabulary, const std::string& model, const Log& log) {
  int64_t words = 0;
  for (int32_t id = 0; id < vocabulary.size(); ++id) {
    const std::string_view token = vocabulary.token(id);
    if (count_characters(token) > 1 && is_chinese(first_character(token).code)) ++words;
  }
  if (words * 10 < vocabulary.size()) return;
  log.warn(
      "{}: its vocabulary has {}, but text is read a character at a time\nThe model was trained on segmented words, "
      "and will do worse than it did there until it is trained further.",
      model, count_of(words, "Chinese word"));
}

/// An uncased vocabulary has capitals only in tokens such as [CLS] and <S>, apart from a stray few.
bool looks_uncased(const Vocabulary& vocabulary) {
  int64_t with_capitals = 0;
  int64_t with_small_letters = 0;
  for (int32_t id = 0; id < vocabulary.size(); ++id) {
    std::string_view token = vocabulary.token(id);
    if (token.starts_with('[') || token.starts_with('<')) continue;
    if (std::ranges::any_of(token, [](char c) { return c >= 'a' && c <= 'z'; })) ++with_small_letters;
    if (!token.empty() && to_lower(first_character(token).code) != first_character(token).code) ++with_capitals;
  }
  return with_capitals * 100 <= with_small_letters;
}

BertSettings choose_normalizer(std::optional<bool> lower_case, const Settings& config, const Settings& stored,
                               const Vocabulary& vocabulary, const Log& log) {
  if (!lower_case) lower_case = config.flag("do_lower_case");
  if (!lower_case) lower_case = stored.flag("lowercase");
  if (!lower_case) {
    lower_case = looks_uncased(vocabulary);
    log.note("the model's files don't give its casing; its vocabulary is {} ({} overrides this)",
             *lower_case ? "uncased, so text is lower-cased" : "cased, so text keeps its case",
             *lower_case ? "--no-lower-case" : "--lower-case");
  }
  const Settings& accents = config.json.contains("strip_accents") ? config : stored;
  return {.lower_case = *lower_case,
          .strip_accents = accents.get("strip_accents", *lower_case),
          .split_chinese = config.get("tokenize_chinese_chars", stored.get("handle_chinese_chars", true))};
}

}  // namespace

void read_bert_files(ModelSource& source, const Settings& config, std::optional<bool> lower_case, const Log& log,
                     TokenizerSpec& spec) {
  if (const auto text_file = source.find("vocab.txt")) {
    const Vocabulary from_json = std::exchange(spec.vocabulary, read_vocab_txt(*text_file));
    warn_if_different(spec.vocabulary, from_json, *text_file, log);
    if (spec.stages.where.empty()) spec.stages.where = text_file->string();
  }
  const BertSettings settings =
      choose_normalizer(lower_case, config, spec.stages.part("normalizer"), spec.vocabulary, log);
  if (settings.split_chinese) warn_of_chinese_words(spec.vocabulary, source.name(), log);
  Json& stages = spec.stages.json;
  stages["normalizer"] = {{"type", "BertNormalizer"},
                          {"clean_text", true},
                          {"handle_chinese_chars", settings.split_chinese},
                          {"strip_accents", settings.strip_accents},
                          {"lowercase", settings.lower_case}};
  stages["pre_tokenizer"] = {{"type", "BertPreTokenizer"}};
  stages["decoder"] = {{"type", "WordPiece"}, {"prefix", "##"}, {"cleanup", true}};
  const Settings model = spec.stages.part("model");
  stages["model"] = {{"type", "WordPiece"},
                     {"unk_token", model.get<std::string>("unk_token", "[UNK]")},
                     {"continuing_subword_prefix", model.get<std::string>("continuing_subword_prefix", "##")},
                     {"max_input_chars_per_word", 100}};
}

}  // namespace lockstep
