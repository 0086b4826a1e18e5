#include "text/tokenizer/files/sentencepiece_file.h"

#include <openssl/evp.h>

#include <bit>
#include <cmath>

#include "io/files.h"
#include "store/foreign/tensorflow/protobuf.h"
#include "text/tokenizer/stages/byte_level.h"
#include "text/tokenizer/unicode.h"

namespace lockstep {
namespace {

using Piece = SentencePieceModel::Piece;
using PieceKind = SentencePieceModel::Kind;

// The field numbers below are those of sentencepiece_model.proto.

Piece read_piece(std::string_view message, const std::string& where) {
  constexpr size_t kLongestPiece = 512;
  Piece piece;
  for_fields(message, where, [&](const ProtoField& field) {
    if (field.number == 1) piece.text = field.bytes.value_or("");
    if (field.number == 2) piece.score = std::bit_cast<float>(static_cast<uint32_t>(field.value));
    if (field.number == 3) piece.kind = static_cast<PieceKind>(std::min<uint64_t>(field.value, UINT8_MAX));
  });
  if (piece.text.empty() || piece.text.size() > kLongestPiece || !is_valid_utf8(piece.text) ||
      !std::isfinite(piece.score))
    reject_damaged(where, "a piece is not a short text with a score");
  return piece;
}

void read_trainer_spec(std::string_view message, SentencePieceModel& model) {
  for_fields(message, model.where, [&](const ProtoField& field) {
    if (field.number == 3 && field.value != 1 && field.value != 2)
      reject_component(model.where, "SentencePiece model", field.value == 3 ? "word" : "char", {"bpe", "unigram"});
    if (field.number == 3) model.is_bpe = field.value == 2;
    if (field.number == 24 && field.value != 0) reject("{}: treat_whitespace_as_suffix is not supported", model.where);
    if (field.number == 35) model.byte_fallback = field.value != 0;
  });
}

void read_normalizer_spec(std::string_view message, SentencePieceModel& model) {
  for_fields(message, model.where, [&](const ProtoField& field) {
    if (field.number == 2) model.character_map = field.bytes.value_or("");
    if (field.number == 3) model.add_dummy_prefix = field.value != 0;
    if (field.number == 4) model.remove_extra_whitespaces = field.value != 0;
    if (field.number == 5 && field.value == 0) reject("{}: escape_whitespaces=false is not supported", model.where);
  });
}

std::string to_base64(std::string_view bytes) {
  std::string text((4 * (bytes.size() / 3)) + 5, '\0');
  text.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                              reinterpret_cast<const unsigned char*>(bytes.data()), static_cast<int>(bytes.size())));
  return text;
}

Json replacement(const char* kind, std::string_view pattern, std::string_view content) {
  return {{"type", "Replace"}, {"pattern", {{kind, pattern}}}, {"content", content}};
}

Json normalizer_of(const SentencePieceModel& model) {
  Json steps = model.first_normalizers;
  if (!model.character_map.empty())
    steps.push_back({{"type", "Precompiled"}, {"precompiled_charsmap", to_base64(model.character_map)}});
  if (model.remove_extra_whitespaces) {
    steps.push_back(replacement("Regex", " {2,}", " "));
    steps.push_back(replacement("Regex", R"(\A | \z)", ""));
  } else if (model.add_dummy_prefix) {
    steps.push_back({{"type", "Prepend"}, {"prepend", kMetaspace}});
  }
  return {{"type", "Sequence"}, {"normalizers", steps}};
}

Json pre_tokenizer_of(const SentencePieceModel& model) {
  const auto spans_words = [](const Piece& piece) { return piece.text.find(kMetaspace, 1) != std::string::npos; };
  const bool splits = std::ranges::none_of(model.pieces, spans_words);
  const bool prepends = model.add_dummy_prefix && model.remove_extra_whitespaces;
  Json steps = Json::array();
  if (model.split_at_punctuation) steps.push_back({{"type", "Punctuation"}, {"behavior", "Isolated"}});
  // This keeps spaces out of the offsets. Only a character map leaves no other white space for it to drop.
  if (splits && prepends && !model.character_map.empty()) steps.push_back({{"type", "WhitespaceSplit"}});
  steps.push_back({{"type", "Metaspace"},
                   {"replacement", kMetaspace},
                   {"prepend_scheme", prepends ? "always" : "never"},
                   {"split", splits}});
  return {{"type", "Sequence"}, {"pretokenizers", steps}};
}

Json decoder_of(const SentencePieceModel& model) {
  Json steps = Json::array({replacement("String", kMetaspace, " ")});
  if (model.byte_fallback) steps.push_back({{"type", "ByteFallback"}});
  steps.push_back({{"type", "Fuse"}});
  if (model.add_dummy_prefix) steps.push_back({{"type", "Strip"}, {"content", " "}, {"start", 1}, {"stop", 0}});
  return {{"type", "Sequence"}, {"decoders", steps}};
}

/// SentencePiece merges whichever two neighbours make the piece with the highest score.
std::vector<std::pair<int32_t, int32_t>> merges_of(const SentencePieceModel& model, const Vocabulary& vocabulary) {
  std::vector<const Piece*> by_score;
  for (const Piece& piece : model.pieces) {
    if (piece.kind == PieceKind::normal) by_score.push_back(&piece);
  }
  std::ranges::stable_sort(by_score, std::greater(), &Piece::score);
  std::vector<std::pair<int32_t, int32_t>> merges;
  for (const Piece* piece : by_score) {
    const std::string_view text = piece->text;
    for (size_t cut = character_size(text[0]); cut < text.size(); cut += character_size(text[cut])) {
      const auto left = vocabulary.find(text.substr(0, cut));
      const auto right = vocabulary.find(text.substr(cut));
      if (left && right) merges.emplace_back(*left, *right);
    }
  }
  return merges;
}

void add_control(SentencePieceModel& model, const std::string& text) {
  if (!model.has(text)) model.pieces.push_back({text, 0, PieceKind::control});
}

/// Fairseq puts its own special tokens ahead of the file's, which shifts every id.
void renumber_as_fairseq(SentencePieceModel& model, std::vector<Piece> first, ptrdiff_t replaced) {
  if (std::ssize(model.pieces) < replaced || model.pieces[0].kind != PieceKind::unknown)
    reject("{}: it does not start with <unk>, as the vocabulary of XLM-R or CamemBERT does", model.where);
  first.insert(first.end(), model.pieces.begin() + replaced, model.pieces.end());
  model.pieces = std::move(first);
  add_control(model, "<mask>");
}

}  // namespace

SentencePieceModel read_sentencepiece_file(const std::filesystem::path& path) {
  SentencePieceModel model{.where = path.string()};
  const std::string bytes = read_file(path);
  int specs = 0;
  for_fields(bytes, model.where, [&](const ProtoField& field) {
    if (field.number == 1) model.pieces.push_back(read_piece(field.bytes.value_or(""), model.where));
    if (field.number == 2) read_trainer_spec(field.bytes.value_or(""), model);
    if (field.number == 3) read_normalizer_spec(field.bytes.value_or(""), model);
    specs += field.number == 2 || field.number == 3 ? 1 : 0;
  });
  if (specs < 2 || std::ranges::count(model.pieces, PieceKind::unknown, &Piece::kind) != 1)
    reject("{}: this is not a whole SentencePiece model\nCopy the file again, or add the model's tokenizer.json.",
           model.where);
  return model;
}

TokenizerSpec spec_of(const SentencePieceModel& model) {
  TokenizerSpec spec{.stages = {.where = model.where}};
  std::vector<std::string_view> tokens;
  Json added = Json::array();
  size_t unknown = 0;
  for (const Piece& piece : model.pieces) {
    if (piece.kind == PieceKind::unknown) unknown = tokens.size();
    if (piece.kind == PieceKind::unknown || piece.kind == PieceKind::control ||
        (piece.kind == PieceKind::user_defined && model.is_bpe)) {
      const bool special = piece.kind != PieceKind::user_defined;
      added.push_back({{"id", tokens.size()}, {"content", piece.text}, {"special", special}, {"normalized", false}});
    }
    tokens.push_back(piece.text);
    if (!model.is_bpe) spec.scores.push_back(piece.score);
  }
  spec.vocabulary = Vocabulary(tokens);
  if (model.is_bpe) spec.merges = merges_of(model, spec.vocabulary);
  spec.stages.json = {{"added_tokens", std::move(added)},
                      {"normalizer", normalizer_of(model)},
                      {"pre_tokenizer", pre_tokenizer_of(model)},
                      {"post_processor", nullptr},
                      {"decoder", decoder_of(model)},
                      {"model", model.is_bpe ? Json{{"type", "BPE"}, {"unk_token", tokens[unknown]}, {"fuse_unk", true}}
                                             : Json{{"type", "Unigram"}, {"unk_id", unknown}}}};
  spec.stages.json["model"]["byte_fallback"] = model.byte_fallback;
  return spec;
}

void adapt_to_albert(const Settings& config, SentencePieceModel& model) {
  Json& steps = model.first_normalizers = {replacement("String", "``", "\""), replacement("String", "''", "\"")};
  if (!config.get("keep_accents", false)) {
    steps.push_back({{"type", "NFKD"}});
    steps.push_back({{"type", "StripAccents"}});
  }
  if (config.get("do_lower_case", true)) steps.push_back({{"type", "Lowercase"}});
  // ALBERT splits a comma off the digit before it.
  for (Piece& piece : model.pieces) {
    const std::string& text = piece.text;
    if (text.size() > 1 && text.back() == ',' &&
        is_number_character(last_character(text.substr(0, text.size() - 1)).code))
      piece.score -= 100;
  }
}

void adapt_to_camembert(const Settings& /*config*/, SentencePieceModel& model) {
  renumber_as_fairseq(model,
                      {{"<s>NOTUSED", 0, PieceKind::control},
                       {"<pad>", 0, PieceKind::control},
                       {"</s>NOTUSED", 0, PieceKind::control},
                       {"<unk>", 0, PieceKind::unknown},
                       {"<unk>NOTUSED", -100, PieceKind::control}},
                      1);
}

void adapt_to_deberta(const Settings& config, SentencePieceModel& model) {
  if (config.get("do_lower_case", false)) model.first_normalizers.push_back({{"type", "Lowercase"}});
  model.split_at_punctuation = config.get("split_by_punct", false);
  add_control(model, "[MASK]");
}

void adapt_to_t5(const Settings& config, SentencePieceModel& model) {
  constexpr int kMostSentinels = 1000;
  const int count = config.get("extra_ids", 100);
  if (count > kMostSentinels) reject("{}: extra_ids is {}, above the limit of {}", config.where, count, kMostSentinels);
  for (int i = count; i > 0; --i) add_control(model, fmt::format("<extra_id_{}>", i - 1));
}

void adapt_to_xlm_roberta(const Settings& /*config*/, SentencePieceModel& model) {
  renumber_as_fairseq(model,
                      {{"<s>", 0, PieceKind::control},
                       {"<pad>", 0, PieceKind::control},
                       {"</s>", 0, PieceKind::control},
                       {"<unk>", 0, PieceKind::unknown}},
                      3);
}

}  // namespace lockstep
