#include "models/loading/keras_model.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "data/cells.h"
#include "data/column_names.h"
#include "text/tagging/tag_scheme.h"

namespace lockstep {
namespace {

constexpr const char* kDenseHead = "classifier.weight";
constexpr const char* kScaledTransitions = "crf.scaled_transitions";

struct KerasBlock {
  int64_t number = 0;  ///< From 1; 0 for ALBERT's one block.
  std::string part;
};

/// "Transformer-3-FeedForward", or ALBERT's "Transformer-FeedForward".
std::optional<KerasBlock> block_of(std::string_view name) {
  constexpr std::string_view kStart = "Transformer-";
  if (!name.starts_with(kStart)) return std::nullopt;
  name.remove_prefix(kStart.size());
  uint16_t index = 0;
  const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), index);
  if (error != std::errc()) return KerasBlock{0, std::string(name)};
  return KerasBlock{index + 1, std::string(name.substr(std::min<size_t>(end - name.data() + 1, name.size())))};
}

/// Our modules whose weights one of bert4keras's layers holds, in its order. None for any other layer.
std::vector<std::string> modules_of(const std::string& layer) {
  static const std::map<std::string, std::vector<std::string>> kInBlock = {
      {"MultiHeadSelfAttention", {names::kQuery, names::kKey, names::kValue, names::kAttentionOutput}},
      {"MultiHeadSelfAttention-Norm", {names::kAttentionNorm}},
      {"FeedForward", {names::kInner, names::kOutput}},
      {"FeedForward-Norm", {names::kOutputNorm}}};
  static const std::map<std::string, std::string> kOthers = {
      {"Embedding-Token", names::kWordEmbeddings},
      {"Embedding-Segment", names::kSegmentEmbeddings},
      {"Embedding-Position", names::kPositionEmbeddings},
      {"Embedding-Norm", names::kEmbeddingNorm},
      {"Embedding-Mapping", names::kEmbeddingProjection},
      {"Pooler-Dense", names::kPooler},
      {"NSP-Proba", names::kNextSentence},
      {"MLM-Dense", names::kTransformDense},
      {"MLM-Norm", names::kTransformNorm},
      {"MLM-Bias", names::kLanguageHead},
      {"Discriminator-Dense", "discriminator_predictions.dense"},
      {"Discriminator-Prediction", "discriminator_predictions.dense_prediction"}};
  if (kOthers.contains(layer)) return {kOthers.at(layer)};
  const std::optional<KerasBlock> block = block_of(layer);
  if (!block || !kInBlock.contains(block->part)) return {};
  std::vector<std::string> modules = kInBlock.at(block->part);
  for (std::string& module : modules) module = names::in_layer(std::max<int64_t>(block->number - 1, 0), module);
  return modules;
}

bool mentions(const std::string& layer, std::initializer_list<std::string_view> words) {
  const std::string name = fold_name(layer);
  return std::ranges::any_of(words, [&](std::string_view word) { return name.find(word) != std::string::npos; });
}

[[noreturn]] void reject_layer(const KerasFile& file, const std::string& layer) {
  reject(
      "{}: Lockstep has nothing like the layer {}\nIt reads an encoder with one dense layer on its first token, on its "
      "pooler or on each token, and a CRF on that.",
      file.path, quote(layer));
}

std::vector<std::string> numbered_labels(int64_t count) {
  std::vector<std::string> labels(count);
  for (int64_t i = 0; i < count; ++i) labels[i] = std::to_string(i);
  return labels;
}

}  // namespace

std::optional<KerasModel> KerasModel::open(ModelSource& source, const ModelOptions& options, const KerasHead& head) {
  if (options.keras_weights) return KerasModel(read_keras_file(*options.keras_weights), head);
  const std::optional<std::filesystem::path> prefix = options.from_scratch ? std::nullopt : source.checkpoint();
  if (prefix && has_keras_names(TensorBundle(*prefix))) return KerasModel(read_keras_file(*prefix), head);
  return std::nullopt;
}

KerasModel::KerasModel(KerasFile file, const KerasHead& head)
    : file_(std::move(file)), crf_scale_(head.crf_lr_multiplier) {
  if (!file_.has_layer("Embedding-Token"))
    reject("{}: it has no layer Embedding-Token, so this is not a model that bert4keras built", file_.path);
  for (const KerasLayer& layer : file_.layers) {
    const std::optional<KerasBlock> block = block_of(layer.name);
    if (block) {
      depth_ = std::max(depth_, block->number);
      before_dense_.clear();
    }
    if (const std::vector<std::string> modules = modules_of(layer.name); !modules.empty()) {
      add_layer(layer, modules);
    } else if (layer.weights.empty()) {
      if (!block && !entries_.contains(kDenseHead)) before_dense_.push_back(layer.name);
    } else if (layer.name != "Embedding-Relative-Position") {  // Which holds the constant sinusoids.
      add_head_layer(layer);
    }
  }
  describe_head(head);
}

void KerasModel::add_layer(const KerasLayer& layer, const std::vector<std::string>& modules) {
  std::map<std::string, size_t> seen;
  for (const KerasWeight& weight : layer.weights) {
    const bool is_bias = weight.role == "bias" || weight.role == "beta";
    const std::string part = is_bias ? ".bias" : ".weight";
    if (seen[part] == modules.size()) reject_layer(file_, fmt::format("{} with {}", layer.name, weight.name));
    entries_[modules[seen[part]++] + part] = {weight.name, weight.tensor, weight.role == "kernel"};
  }
}

void KerasModel::add_head_layer(const KerasLayer& layer) {
  const KerasWeight& first = layer.weights[0];
  const bool has_dense = entries_.contains(kDenseHead);
  const auto is_matrix = [](const KerasWeight& weight) {
    return weight.role == "kernel" && weight.tensor.shape.size() == 2 && !weight.tensor.bytes.empty();
  };
  if (has_dense && layer.weights.size() == 1 && first.role.ends_with("trans") && !mentions(layer.name, {"entropy"})) {
    entries_[kScaledTransitions] = {first.name, first.tensor};
  } else if (!has_dense && layer.weights.size() == 2 && std::ranges::any_of(layer.weights, is_matrix) &&
             !mentions(layer.name, {"pointer"})) {
    add_layer(layer, {"classifier"});
  } else {
    reject_layer(file_, layer.name);
  }
}

const Family* KerasModel::family() const {
  if (file_.has_layer("Embedding-Relative-Position")) return family_named("nezha");
  const bool has_biases = entries_.contains(names::bias(names::in_layer(0, names::kQuery)));
  if (!file_.has_layer("Embedding-Position")) return family_named(has_biases ? "roformer" : "roformer_v2");
  return depth_ == 0 ? family_named("albert") : nullptr;
}

int64_t KerasModel::outputs() const { return entries_.at(kDenseHead).tensor.shape.at(1); }

/// A layer that takes the first token has no weights, so only HDF5 lists it. Elsewhere the labels must tell.
bool KerasModel::reads_each_token(const std::vector<std::string>& labels) const {
  for (const std::string& layer : before_dense_) {
    if (mentions(layer, {"pooling", "average", "concatenate", "flatten"})) reject_layer(file_, layer);
  }
  if (entries_.contains(kScaledTransitions)) return true;
  if (file_.has_layer("Pooler-Dense")) return false;
  if (!file_.lists_every_layer)
    return std::ranges::count(labels, "O") > 0 &&
           std::ranges::all_of(labels, [](const auto& label) { return parse_tag(label).has_value(); });
  return std::ranges::all_of(before_dense_, [](const std::string& layer) { return mentions(layer, {"dropout"}); });
}

void KerasModel::describe_head(const KerasHead& head) {
  const std::vector<std::string> labels = split_at_commas(head.labels.value_or(""));
  const bool has_language_head = file_.has_layer("MLM-Dense") || file_.has_layer("Output-MLM-Activation");
  if (!entries_.contains(kDenseHead) && !has_language_head && entries_.contains(names::weight(names::kNextSentence))) {
    for (const std::string part : {".weight", ".bias"})
      entries_["classifier" + part] = entries_[names::kNextSentence + part];
    if (entries_[kDenseHead].tensor.shape.size() != 2) reject_layer(file_, "NSP-Proba");
  }
  if (entries_.contains(kDenseHead)) {
    return reads_each_token(labels) ? describe_tagger(labels) : describe_classifier(labels, head);
  }
  if (head.labels) reject("--labels: {} has no dense head whose outputs they could name", file_.path);
  head_ = has_language_head ? "a language-model head" : "no head";
  if (!has_language_head) return;
  card_ = {.task = file_.has_layer("Attention-UniLM-Mask") ? "seq2seq"
                   : file_.has_layer("Attention-LM-Mask")  ? "lm"
                                                           : "mlm"};
}

void KerasModel::describe_classifier(std::vector<std::string> labels, const KerasHead& head) {
  const bool pooled = file_.has_layer("Pooler-Dense");
  const bool regression = head.regression && outputs() == 1;
  // One sigmoid is a softmax over two classes, of which the first has the logit 0.
  const int64_t count = outputs() == 1 && !regression && !head.multi_label ? 2 : outputs();
  if (labels.empty()) labels = numbered_labels(count);
  check_label_count(labels, count);

  card_ = {.task = "classify", .labels = labels, .options = {{"head", pooled ? "pooler" : "cls"}}};
  if (head.multi_label) card_->options["multi-label"] = "true";
  problem_type_ = regression         ? "regression"
                  : head.multi_label ? "multi_label_classification"
                                     : "single_label_classification";
  const char* function = outputs() == 1 || head.multi_label ? "a sigmoid for" : "a softmax over";
  head_ = fmt::format("{} on the {}", regression ? "a number" : fmt::format("{} {}", function, list_names(labels, 6)),
                      pooled ? "pooler" : "first token");
}

void KerasModel::describe_tagger(std::vector<std::string> labels) {
  if (labels.empty() && outputs() % 2 == 0) {
    reject("{}: its {} outputs for each token need names\nGive the tags in their order, such as --labels S,B,M,E.",
           file_.path, outputs());
  }
  if (labels.empty()) labels = TagSet(TagScheme::bio, numbered_labels(outputs() / 2)).names();
  check_label_count(labels, outputs());
  const TagSet tags = TagSet::from_names(labels, std::nullopt, "--labels");
  const std::string head = entries_.contains(kScaledTransitions) ? "crf" : "softmax";
  card_ = {.task = "tag",
           .labels = tags.names(),
           .options = {{"head", head}, {"tag-scheme", std::string(scheme_name(tags.scheme()))}, {"tag-unit", "piece"}}};
  head_ = fmt::format("a {} over {} on each token", head == "crf" ? "CRF" : head, list_names(card_->labels, 7));
}

void KerasModel::check_label_count(const std::vector<std::string>& labels, int64_t count) const {
  if (std::ssize(labels) != count) {
    reject(
        "--labels gives {}, and {}: tensor {} is for {}\nName each, in the order of the outputs, with commas between.",
        count_of(std::ssize(labels), "name"), file_.path, entries_.at(kDenseHead).name, count);
  }
  for (const std::string& label : labels) {
    if (std::ranges::count(labels, label) > 1) reject("--labels: {} is given twice", quote(label));
  }
}

void KerasModel::fit(EncoderConfig& config, const Log& log) const {
  const auto words = entries_.find(names::weight(names::kWordEmbeddings));
  if (words != entries_.end() && words->second.tensor.shape.size() == 2 &&
      words->second.tensor.shape[0] != config.vocabulary) {
    reject(
        "{}: tensor {} has {} rows, and {} has vocab_size {}\nIf the model was built with keep_tokens, give --model a "
        "folder with that shorter vocab.txt, and its size in the config.",
        file_.path, words->second.name, words->second.tensor.shape[0], config.where, config.vocabulary);
  }
  if (depth_ > config.layers) {
    reject("{}: it has {}, and {} has {}\nCheck that they belong to the same model.", file_.path,
           count_of(depth_, "layer"), config.where, config.layers);
  }
  if (depth_ > 0) config.layers = depth_;

  std::string architecture = file_.has_layer("MLM-Dense") ? "BertForMaskedLM" : "BertModel";
  if (card_ && card_->task == "classify") architecture = "BertForSequenceClassification";
  if (card_ && card_->task == "tag" && !entries_.contains(kScaledTransitions))
    architecture = "BertForTokenClassification";
  config.describe_head(config.family->class_name(architecture), card_ ? card_->labels : std::vector<std::string>());
  if (!problem_type_.empty()) config.file["problem_type"] = problem_type_;
  log.note("{}: Keras weights of {}, with {}", file_.path, config.family->name, head_);
}

void KerasModel::require_whole_head() const {
  if (!entries_.contains(kScaledTransitions) || crf_scale_) return;
  reject(
      "{}: tensor {} holds the CRF's transitions divided by its lr_multiplier, which the file does not record\n"
      "Give the old script's value as --crf-lr-multiplier, or 1 if it gave none.",
      file_.path, entries_.at(kScaledTransitions).name);
}

StoredWeights KerasModel::weights(const EncoderConfig& config) const {
  StoredWeights stored({.path = file_.path, .storage = file_.storage}, config, entries_);
  if (entries_.contains(kDenseHead) && std::ssize(card_->labels) > outputs()) {
    stored.replace(kDenseHead, at::constant_pad_nd(stored.read(kDenseHead, {1, config.width}), {0, 0, 1, 0}));
    stored.replace("classifier.bias", at::constant_pad_nd(stored.read("classifier.bias", {1}), {1, 0}));
  }
  if (entries_.contains(kScaledTransitions) && crf_scale_) {
    // bert4keras gives [CLS] and [SEP] tag 0, so the moves from and to that tag also score a path's two ends.
    const Tensor transitions = stored.read(kScaledTransitions, {outputs(), outputs()}) * *crf_scale_;
    stored.replace("crf.transitions", transitions);
    stored.replace("crf.start", transitions.select(0, 0).clone());
    stored.replace("crf.end", transitions.select(1, 0).clone().contiguous());
  }
  return stored;
}

}  // namespace lockstep
