#include "text/tokenizer/stages/post_processor.h"

#include <array>

#include "text/tokenizer/stages/byte_level.h"
#include "text/tokenizer/unicode.h"

namespace lockstep {
namespace {

void read_trimming(const Settings& settings, Template& result) {
  if (!settings.get("trim_offsets", true)) return;
  if (result.trimming) reject("{}: two post-processors that trim offsets are not supported", settings.where);
  result.trimming = {settings.get("add_prefix_space", true)};
}

void set_frames(const Settings& settings, const Template& frames, Template& result) {
  if (result.pair != Template().pair)
    reject("{}: two post-processors that add tokens are not supported", settings.where);
  result.single = frames.single;
  result.pair = frames.pair;
}

Template read_cls_and_sep(const Settings& settings) {
  const auto id = [&](const char* key) { return settings.get(key, std::pair<std::string, int32_t>("", -1)).second; };
  return bert_template(id("cls"), id("sep"));
}

void read_bert_processing(const Settings& settings, Template& result) {
  set_frames(settings, read_cls_and_sep(settings), result);
}

void read_roberta_processing(const Settings& settings, Template& result) {
  Template frames = read_cls_and_sep(settings);
  frames.pair.middle.push_back(frames.pair.middle[0]);
  frames.pair.second_segment.reset();
  set_frames(settings, frames, result);
  read_trimming(settings, result);
}

Frame read_frame(const Settings& settings, bool is_pair) {
  const std::string key = is_pair ? "pair" : "single";
  const auto require = [&](bool holds) {
    if (holds) return;
    reject(
        "{}: the template for a {} is not supported\nExpected {}.", settings.where, is_pair ? "pair" : "single text",
        is_pair ? "$A and then $B, with type ids of 0 that may turn to 1 between them" : "one $A, and type ids of 0");
  };
  Frame frame{.is_pair = is_pair};
  const int texts = is_pair ? 2 : 1;
  int seen = 0;
  for (const Json& item : settings.get(key, std::vector<Json>())) {
    const bool is_text = item.contains("Sequence");
    const Settings piece = Settings{item, settings.where}.part(is_text ? "Sequence" : "SpecialToken");
    const int type = piece.get("type_id", 0);
    if (type == 1 && is_pair && seen == 1 && !frame.second_segment) frame.second_segment = frame.middle.size();
    require(type == (frame.second_segment ? 1 : 0));
    if (is_text) {
      require(piece.text("id") == (seen++ == 0 ? "A" : "B"));
      continue;
    }
    const auto ids = settings.part("special_tokens").part(piece.text("id")).get("ids", std::vector<int32_t>{-1});
    std::ranges::copy(ids, std::back_inserter(seen == 0 ? frame.opening : seen < texts ? frame.middle : frame.closing));
    constexpr int kMostTokens = 256;
    if (frame.size() > kMostTokens) reject("{}: the template has more than {} tokens", settings.where, kMostTokens);
  }
  require(seen == texts);
  return frame;
}

void read_template_processing(const Settings& settings, Template& result) {
  set_frames(settings, {read_frame(settings, false), read_frame(settings, true)}, result);
}

bool is_blank(std::string_view character) {
  if (character.size() == 1) return character[0] == ' ' || (character[0] >= '\t' && character[0] <= '\r');
  if (character.size() == 2) return character == kByteLevelSpace || character == "\u0085" || character == "\u00A0";
  return is_white_space(first_character(character).code);
}

struct PostProcessorKind {
  std::string_view name;
  void (*read)(const Settings&, Template&);
};

constexpr auto kPostProcessors = std::to_array<PostProcessorKind>({{"BertProcessing", read_bert_processing},
                                                                   {"ByteLevel", read_trimming},
                                                                   {"RobertaProcessing", read_roberta_processing},
                                                                   {"TemplateProcessing", read_template_processing}});

}  // namespace

Template bert_template(int32_t cls, int32_t sep) {
  return {.single = {.opening = {cls}, .closing = {sep}},
          .pair = {.is_pair = true, .opening = {cls}, .middle = {sep}, .closing = {sep}, .second_segment = 1}};
}

Template read_template(const TokenizerSpec& spec) {
  Template result;
  for (const Settings& each : spec.stages.components("post_processor", "processors"))
    named_row(kPostProcessors, each.text("type"), "post-processor", each.where).read(each, result);
  for (const Frame* frame : {&result.single, &result.pair}) {
    for (const int32_t id : frame->around({}).ids) {
      if (id >= 0 && id < spec.size()) continue;
      reject("{}: the template has a token that is not in the vocabulary of {}", spec.stages.where, spec.size());
    }
  }
  return result;
}

Span trimmed(Span offsets, std::string_view token, bool is_first, OffsetTrimming trimming) {
  int32_t leading = 0;
  for (size_t at = 0; at < token.size() && is_blank(token.substr(at, character_size(token[at]))); ++leading)
    at += character_size(token[at]);
  int32_t trailing = 0;
  for (size_t end = token.size(), at = end; at > 0; end = at, ++trailing) {
    while (--at > 0 && is_continuation_byte(token[at])) continue;
    if (!is_blank(token.substr(at, end - at))) break;
  }
  if (leading == 1 && trimming.keeps_prefix_space && (is_first || offsets.start == 0)) leading = 0;
  offsets.start = std::min(offsets.start + leading, offsets.end);
  if (offsets.end >= trailing) offsets.end = std::max(offsets.end - trailing, offsets.start);
  return offsets;
}

}  // namespace lockstep
