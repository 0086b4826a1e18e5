#include "text/tokenizer/files/tokenizer_class.h"

#include "text/tokenizer/files/added_tokens.h"
#include "text/tokenizer/files/sentencepiece_file.h"

namespace lockstep {
namespace {

using enum VocabularyFormat;

constexpr RoleTokens kMpnetRoles = {"[UNK]", "</s>", "<s>", "<pad>", "<mask>", "<s>", "</s>"};
constexpr RoleTokens kAlbertRoles = {"<unk>", "[SEP]", "[CLS]", "<pad>", "[MASK]", "[CLS]", "[SEP]"};
constexpr RoleTokens kT5Roles = {"<unk>", "", "", "<pad>", "", "", "</s>"};
constexpr RoleTokens kLlamaRoles = {"<unk>", "", "", "", "", "<s>", "</s>"};

// clang-format off
constexpr auto kClasses = std::to_array<TokenizerClass>({
  {"PreTrainedTokenizer", "", any, "tokenizer.json"},
  {"BertTokenizer", "", word_piece, "vocab.txt", kBertRoles, Framing::bert},
  {"MPNetTokenizer", "mpnet", word_piece, "vocab.txt", kMpnetRoles, Framing::roberta},
  {"RobertaTokenizer", "roberta", byte_level, "merges.txt", kRobertaRoles, Framing::roberta},
  {"GPT2Tokenizer", "gpt2", byte_level, "merges.txt", kGpt2Roles, Framing::none},
  {"XLMRobertaTokenizer", "xlm-roberta", sentence_piece, "sentencepiece.bpe.model", kRobertaRoles, Framing::xlm, adapt_to_xlm_roberta},
  {"CamembertTokenizer", "camembert", sentence_piece, "sentencepiece.bpe.model", kRobertaRoles, Framing::xlm, adapt_to_camembert},
  {"AlbertTokenizer", "albert", sentence_piece, "spiece.model", kAlbertRoles, Framing::bert, adapt_to_albert},
  {"DebertaV2Tokenizer", "deberta-v2", sentence_piece, "spm.model", kBertRoles, Framing::bert, adapt_to_deberta},
  {"T5Tokenizer", "t5", sentence_piece, "spiece.model", kT5Roles, Framing::t5, adapt_to_t5},
  {"LlamaTokenizer", "llama", sentence_piece, "tokenizer.model", kLlamaRoles, Framing::llama},
});

constexpr auto kSameClasses = std::to_array<std::pair<std::string_view, std::string_view>>({
  {"TokenizersBackend", "PreTrainedTokenizer"},
  {"ConvBertTokenizer", "BertTokenizer"}, {"DistilBertTokenizer", "BertTokenizer"},
  {"DPRContextEncoderTokenizer", "BertTokenizer"}, {"DPRQuestionEncoderTokenizer", "BertTokenizer"},
  {"ElectraTokenizer", "BertTokenizer"}, {"MobileBertTokenizer", "BertTokenizer"},
  {"SqueezeBertTokenizer", "BertTokenizer"},
  {"BartTokenizer", "RobertaTokenizer"}, {"LongformerTokenizer", "RobertaTokenizer"},
});
// clang-format on

const TokenizerClass* find_class(std::string_view name) {
  if (name.ends_with("Fast")) name.remove_suffix(4);
  for (const auto& [other, same] : kSameClasses) name = name == other ? same : name;
  const auto* found = std::ranges::find(kClasses, name, &TokenizerClass::name);
  return found != kClasses.end() ? found : nullptr;
}

std::vector<std::string> names_of_classes(std::string_view file = "") {
  std::vector<std::string> names;
  for (const TokenizerClass& kind : kClasses) {
    if (file.empty() || kind.file == file) names.emplace_back(kind.name);
  }
  return names;
}

const TokenizerClass* class_of_model(ModelSource& source) {
  const Settings model = read_settings(source, "config.json");
  if (const TokenizerClass* named = find_class(model.text("tokenizer_class"))) return named;
  const std::string type = model.text("model_type");
  const auto* found = std::ranges::find(kClasses, type, &TokenizerClass::model_type);
  return type.empty() || found == kClasses.end() ? nullptr : found;
}

[[noreturn]] void reject_missing_vocabulary(ModelSource& source, std::string_view file, std::string_view expected) {
  source.confirm_absent("tokenizer.json");
  source.confirm_absent(std::string(file));
  reject(
      "--model {}: it has no vocabulary: expected {}\n"
      "Copy the tokenizer's files from the model that this one was made from.",
      source.name(), expected);
}

/// The tokens that it was made with tell apart two classes whose files have one name.
bool fits_vocabulary(const TokenizerClass& kind, const std::filesystem::path& file) {
  if (kind.format == byte_level) {
    const Json tokens = read_json(file.parent_path() / "vocab.json");
    return kind.framing == Framing::roberta ? tokens.contains("</s>") && tokens.contains("<mask>")
                                            : tokens.contains("<|endoftext|>");
  }
  const SentencePieceModel model = read_sentencepiece_file(file);
  if (kind.adapt == adapt_to_xlm_roberta) return model.pieces.size() == 250'000;
  if (kind.adapt == adapt_to_albert) return model.has("[CLS]");
  if (kind.adapt == adapt_to_t5) return model.has("</s>") && !model.has("<s>") && !model.has("[CLS]");
  return kind.adapt != adapt_to_camembert;
}

const TokenizerClass& class_of_files(ModelSource& source) {
  std::string_view unclear;
  for (const TokenizerClass& kind : kClasses) {
    if (kind.format == any || kind.format == word_piece) continue;
    const auto file = source.find(std::string(kind.file));
    if (!file || (kind.format == byte_level && !source.find("vocab.json"))) continue;
    if (fits_vocabulary(kind, *file)) return kind;
    unclear = kind.file;
  }
  if (unclear.empty())
    reject_missing_vocabulary(source, "vocab.txt",
                              "tokenizer.json, vocab.txt, vocab.json with merges.txt, or a SentencePiece model");
  reject(
      "--model {}: its files don't say which tokenizer reads its {}\nSet \"tokenizer_class\" in tokenizer_config.json "
      "to one of: {}.",
      source.name(), unclear, list_names(names_of_classes(unclear)));
}

/// From "$A", "$B" and names of tokens. Type ids turn to 1 at the item `second_segment`.
Json template_items(const std::vector<std::string>& names, size_t second_segment = SIZE_MAX) {
  Json items = Json::array();
  for (const std::string& name : names) {
    const bool is_text = name == "$A" || name == "$B";
    const Json item = {{"id", is_text ? name.substr(1) : name}, {"type_id", items.size() >= second_segment ? 1 : 0}};
    items.push_back({{is_text ? "Sequence" : "SpecialToken", item}});
  }
  return items;
}

}  // namespace

const TokenizerClass& bert_class() { return *find_class("BertTokenizer"); }

const TokenizerClass& choose_tokenizer_class(ModelSource& source, const Settings& config, const TokenizerSpec* stored) {
  const TokenizerClass& generic = kClasses[0];
  const bool may_be_word_piece = stored == nullptr || stored->model_type() == "WordPiece";
  const std::string name = config.text("tokenizer_class");
  const TokenizerClass* kind = name.empty() ? nullptr : find_class(name);
  if (!name.empty() && kind == nullptr) {
    // Classes with a word splitter of their own, such as MeCab or Jieba, leave it out of a WordPiece's tokenizer.json.
    if (!may_be_word_piece && !config.json.contains("auto_map")) return generic;
    reject_component(config.where, "tokenizer class", name, names_of_classes());
  }
  if (kind != nullptr && stored != nullptr) return *kind;
  if (kind != nullptr && kind != &generic) {
    if (source.has(std::string(kind->file))) return *kind;
    reject_missing_vocabulary(source, kind->file, fmt::format("{} or tokenizer.json, for a {}", kind->file, name));
  }

  kind = class_of_model(source);
  if (may_be_word_piece && source.has("vocab.txt"))
    return kind != nullptr && kind->format == word_piece ? *kind : bert_class();
  if (stored != nullptr) return kind != nullptr ? *kind : generic;
  return kind != nullptr && source.has(std::string(kind->file)) ? *kind : class_of_files(source);
}

Json post_processor_of(const TokenizerClass& kind, const Settings& config, const TokenizerSpec& spec) {
  Json special_tokens = Json::object();
  const auto token = [&](const std::string& role) {
    const std::optional<int32_t> id = spec.role(role);
    if (!id) {
      reject("{}: the vocabulary has no {} token\nExpected the vocabulary of a {}, which frames each text with it.",
             spec.stages.where, token_for_role(role, config, kind), kind.name);
    }
    std::string text(spec.token(*id));
    special_tokens[text] = {{"id", text}, {"ids", Json::array({*id})}, {"tokens", Json::array({text})}};
    return text;
  };
  const auto from_template = [&](const Json& single, const Json& pair) -> Json {
    return {{"type", "TemplateProcessing"}, {"single", single}, {"pair", pair}, {"special_tokens", special_tokens}};
  };

  if (kind.framing == Framing::none || kind.framing == Framing::llama) {
    std::vector<std::string> single = {"$A"};
    if (config.get("add_bos_token", kind.framing == Framing::llama)) single.insert(single.begin(), token("bos_token"));
    if (config.get("add_eos_token", false)) single.push_back(token("eos_token"));
    std::vector<std::string> pair = single;
    for (const std::string& item : single) pair.push_back(item == "$A" ? "$B" : item);
    return from_template(template_items(single), template_items(pair, single.size()));
  }
  if (kind.framing == Framing::t5) {
    const std::string eos = token("eos_token");
    return from_template(template_items({"$A", eos}), template_items({"$A", eos, "$B", eos}));
  }
  const std::string sep = token("sep_token");
  const std::string cls = token("cls_token");
  if (kind.framing == Framing::bert)
    return from_template(template_items({cls, "$A", sep}), template_items({cls, "$A", sep, "$B", sep}, 3));
  if (kind.framing == Framing::xlm)
    return from_template(template_items({cls, "$A", sep}), template_items({cls, "$A", sep, sep, "$B", sep}));
  return {{"type", "RobertaProcessing"},
          {"sep", Json::array({sep, *spec.role("sep_token")})},
          {"cls", Json::array({cls, *spec.role("cls_token")})},
          {"trim_offsets", config.get("trim_offsets", true)},
          {"add_prefix_space", false}};
}

}  // namespace lockstep
