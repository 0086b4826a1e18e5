#include "options/declarations.h"

#include <algorithm>
#include <array>

namespace lockstep {
namespace {

using S = Settings;
using Names = std::vector<std::string_view>;

constexpr Limits kAny = {};
constexpr Limits kCount = {.least = 1, .most = 1e9};
constexpr Limits kProcesses = {.least = 1, .most = 4096};
constexpr Limits kNotNegative = {.least = 0, .most = 1e9};
constexpr Limits kPositive = {.least = 0, .most = 1e9, .excludes_least = true};
constexpr Limits kRate = {.least = 0, .most = 1, .excludes_most = true};
constexpr Limits kFraction = {.least = 0, .most = 1, .excludes_least = true, .excludes_most = true};
constexpr OnResume kFixed = OnResume::must_match;

// One option a line reads better here than the formatter's layout.
// clang-format off
std::vector<OptionGroup> declare() {
  const Names train = {"train"};
  const Names models = {"train", "evaluate", "predict", "embed"};
  const Names loaders = {"train", "evaluate", "predict", "embed", "serve"};
  const Names openers = {"train", "evaluate", "predict", "embed", "tokenize", "serve"};
  const Names readers = {"train", "evaluate", "predict", "embed", "tokenize"};
  const Names machines = {"train", "evaluate", "predict", "embed", "doctor"};
  const Names text_tasks = {"classify", "tag", "seq2seq", "mlm", "lm"};
  const Names uses = {"train", "evaluate", "predict", "serve"};
  const auto and_convert = [](Names commands) { commands.emplace_back("convert"); return commands; };

  return {
    {"Files", train, {}, {
      {"train", &S::train, "FILE...", "the examples to learn from"},
      {"valid", &S::valid, "FILE", "the examples to validate on; the best model is kept"},
      {"valid-fraction", &S::valid_fraction, "P", "hold out this part of --train to validate on", kFraction, kFixed},
      {"output", &S::output, "DIR", "the folder for the model, the metrics and the checkpoints"},
    }},
    {"Files", {"evaluate", "predict", "embed", "tokenize"}, {}, {
      {"data", &S::data, "FILE", "the input; - for standard input"},
      {"output", &S::output, "FILE", "write the results here instead of to standard output"},
    }},
    {"Files to check, as a run would", {"doctor"}, {}, {
      {"output", &S::output, "DIR", "a folder that every host must share"},
      {"model", &S::model, "MODEL", "a model that must be the same on every host"},
      {"train", &S::train, "FILE...", "files that must be the same on every host"},
      {"valid", &S::valid, "FILE", "likewise"},
    }},
    {"Files", {"convert"}, {}, {
      {"output", &S::output, "DIR", "a new folder for the model"},
      {"format", &S::format, "hf|tf", "Hugging Face's layout, or Google's with a TensorFlow checkpoint"},
    }},
    {"Model", and_convert(openers), {}, {
      {"model", &S::model, "MODEL", "a folder, a TensorFlow checkpoint's prefix, or a name on the Hugging Face hub"},
    }},
    {"Model", and_convert(openers), text_tasks, {
      {"family", &S::family, "bert|albert|electra|roformer|nezha", "the kind of encoder, where the files don't say",
       kAny, kFixed},
      {"hierarchical-positions", &S::hierarchical_positions, "", "extend a table of n learned positions to n x n",
       kAny, kFixed},
      {"lower-case", &S::lower_case, "", "lower-case the text (default: as the model's files say)", kAny, kFixed},
    }},
    {"Model", openers, text_tasks, {
      {"max-length", &S::max_length, "N", "the most tokens in a sequence (default: the model's)", {2, 1e6}, kFixed},
    }},
    {"Model", and_convert(loaders), text_tasks, {
      {"keras-weights", &S::keras_weights, "FILE", "a bert4keras model's saved weights, in place of those of --model"},
      {"labels", &S::labels, "A,B,...", "the names of their outputs, in order (default: 0, 1 and so on)"},
      {"num-layers", &S::num_layers, "N", "keep only the first N layers", kCount, kFixed},
    }},
    {"Model", train, text_tasks, {
      {"from-scratch", &S::from_scratch, "", "start from random weights; needs only a config and a vocabulary",
       kAny, kFixed},
    }},
    {"Model", models, {}, {
      {"dropout", &S::dropout, "P", "override every dropout rate, in training", kRate, kFixed},
    }},
    {"Input (detected when left out)", readers, text_tasks, {
      {"text-column", &S::text_column, "COLUMN", "the text: a name, or a number from 1"},
    }},
    {"Input (detected when left out)", readers, {"classify"}, {
      {"text-pair-column", &S::text_pair_column, "COLUMN", "the second text of a pair"},
    }},
    {"Input (detected when left out)", readers, {"classify", "tag", "node"}, {
      {"label-column", &S::label_column, "COLUMN", "the label"},
    }},
    {"Input (detected when left out)", readers, {"seq2seq"}, {
      {"target-column", &S::target_column, "COLUMN", "the text to generate"},
    }},
    {"Input (detected when left out)", models, {"node"}, {
      {"node-column", &S::node_column, "COLUMN", "the node: a name, or a number from 1"},
    }},
    {"Input (detected when left out)", readers, {}, {
      {"input-format", &S::input_format, "table|jsonl|conll|text", "the kind of file"},
      {"delimiter", &S::delimiter, "CHAR", "between cells: a character, or tab, comma, semicolon or space"},
      {"header", &S::header, "", "whether the first row names the columns"},
      {"encoding", &S::encoding, "NAME", "such as utf-8, gb18030 or windows-1252"},
    }},
    {"Length", train, {}, {
      {"epochs", &S::epochs, "N", "passes over the data (default: suited to the task and the file's size)", kPositive},
      {"steps", &S::steps, "N", "updates, instead of --epochs", kCount},
      {"best-metric", &S::best_metric, "NAME", "the validation metric that picks the model to keep", kAny, kFixed},
      {"patience", &S::patience, "N", "stop after N evaluations without a gain in it", kCount},
    }},
    {"Batch", train, {}, {
      {"batch-size", &S::batch_size, "N", "examples in one update, over all workers", kCount, kFixed},
      {"grad-accum-steps", &S::grad_accum_steps, "N", "split each worker's share in N, to save memory", kCount},
      {"micro-batch-size", &S::micro_batch_size, "N", "or compute at most N examples at once", kCount},
    }},
    {"Batch", {"evaluate", "predict", "embed", "serve"}, {}, {
      {"batch-size", &S::batch_size, "N", "inputs that a worker computes at once", {1, 1e6}},
    }},
    {"Optimizer", train, {}, {
      {"optimizer", &S::optimizer, "adamw|lamb|sgd", "the update rule", kAny, kFixed},
      {"lr", &S::lr, "RATE", "the peak learning rate (default: suited to the task and the model)",
       {.least = 0, .most = 1e38}, kFixed},
      {"weight-decay", &S::weight_decay, "RATE", "on all but biases and norms", kNotNegative, kFixed},
      {"clip-norm", &S::clip_norm, "NORM", "the largest gradient norm; 0 turns clipping off", kNotNegative, kFixed},
      {"adam-epsilon", &S::adam_epsilon, "X", "added to the root of the second moment", kPositive, kFixed},
      {"bias-correction", &S::bias_correction, "", "correct the bias of Adam's and LAMB's moments", kAny, kFixed},
      {"ema", &S::ema, "RATE", "validate and save a moving average of the weights", kFraction, kFixed},
      {"lr-schedule", &S::lr_schedule, "SCHEDULE", "linear, cosine, constant, or knots such as 1000:1,2000:0.1",
       kAny, kFixed},
      {"warmup", &S::warmup, "N", "steps, or a fraction below 1 (default: 0.1, but 0 for constant)",
       kNotNegative, kFixed},
    }},
    {"Machine", {"train", "evaluate", "predict", "embed", "serve", "doctor"}, {}, {
      {"device", &S::device, "auto|cpu|cuda", "where to compute"},
      {"precision", &S::precision, "auto|fp32|bf16", "auto is bf16 where the processor has it"},
      {"threads", &S::threads, "N", "for each worker (default: its share of the cores)", kProcesses},
    }},
    {"Machine", machines, {}, {
      {"workers", &S::workers, "N", "processes to start; changes the speed, never the result", kProcesses},
      {"hosts", &S::hosts, "HOST:N,...", "or start N processes on each of these hosts, over ssh"},
      {"timeout", &S::timeout, "SECONDS", "within which a worker that freezes or is cut off ends the job", kCount},
      {"recompute", &S::recompute, "", "run each layer again in the backward pass, to save memory"},
    }},
    {"Machine", train, {}, {
      {"compress", &S::compress, "none|bf16", "send gradients in half the bytes; the result then depends on --workers"},
    }},
    {"Run", train, {}, {
      {"seed", &S::seed, "N", "decides new weights, the order of examples and dropout", kAny, kFixed},
      {"log-every", &S::log_every, "STEPS", "between lines of metrics.jsonl", kCount},
      {"eval-every", &S::eval_every, "STEPS", "between evaluations (default: an epoch)", kCount},
      {"save-every", &S::save_every, "STEPS", "between checkpoints; the last step has one too", kCount},
      {"keep-checkpoints", &S::keep_checkpoints, "N", "how many of the newest to keep", kCount},
      {"resume", &S::resume, "", "go on from the newest complete checkpoint in --output, else from the start"},
      {"max-restarts", &S::max_restarts, "N", "times to resume by itself after a worker dies or freezes", {0, 1e6}},
      {"overwrite", &S::overwrite, "", "replace an earlier run in --output; other files stay"},
      {"profile", &S::profile, "", "print where a step's time goes, at the end"},
    }},
    {"Classification", train, {"classify"}, {
      {"head", &S::head, "pooler|cls|nsp", "what the classifier reads, or starts from (default: pooler)", kAny, kFixed},
    }},
    {"Classification", {"train", "convert"}, {"classify", "node"}, {
      {"regression", &S::regression, "", "predict a number (default: where labels have fractions)", kAny, kFixed},
    }},
    {"Classification", and_convert(uses), {"classify", "node"}, {
      {"multi-label", &S::multi_label, "", "an example may have several labels, split at commas"},
    }},
    {"Classification", uses, {"classify", "node"}, {
      {"threshold", &S::threshold, "P", "the score at which one of several labels is chosen", kFraction, kFixed},
      {"positive-label", &S::positive_label, "LABEL", "of two classes, for precision and recall (default: the last)",
       kAny, kFixed},
    }},
    {"Tagging", train, {"tag"}, {
      {"head", &S::head, "crf|softmax|global-pointer", "global-pointer finds nested entities", kAny, kFixed},
      {"crf-lr-multiplier", &S::crf_lr_multiplier, "X", "the transitions' rate, over --lr (default: 100)",
       kPositive, kFixed},
      {"negative-rate", &S::negative_rate, "P", "the share of sentences with no entity that each epoch keeps",
       {0, 1}, kFixed},
    }},
    {"Tagging", {"evaluate", "predict", "serve", "convert"}, {"tag"}, {
      {"crf-lr-multiplier", &S::crf_lr_multiplier, "X", "the lr_multiplier of the CRF in --keras-weights", kPositive},
    }},
    {"Generation", uses, {"seq2seq", "lm"}, {
      {"max-target-length", &S::max_target_length, "N", "the most tokens to generate", {1, 1e6}, kFixed},
      {"beams", &S::beams, "N", "search with N beams; 1 is greedy", {1, 1000}},
      {"top-k", &S::top_k, "K", "sample from the K likeliest tokens", kCount},
      {"top-p", &S::top_p, "P", "sample from the likeliest tokens that add up to P", {0, 1, true}},
      {"temperature", &S::temperature, "T", "sample, with the logits divided by T", kPositive},
    }},
    {"Run", {"evaluate", "predict", "serve"}, {"seq2seq", "mlm", "lm"}, {
      {"seed", &S::seed, "N", "decides what is sampled or masked"},
    }},
    {"Masking", {"train", "evaluate"}, {"mlm"}, {
      {"mask-rate", &S::mask_rate, "P", "the share of tokens to predict", {0, 1, true}, kFixed},
      {"whole-word", &S::whole_word, "", "mask all the pieces of a word together", kAny, kFixed},
      {"word-list", &S::word_list, "FILE", "Chinese words, one a line; implies --whole-word"},
    }},
    {"Language model", {"train", "evaluate"}, {"lm"}, {
      {"prefix-lm", &S::prefix_lm, "", "let a random start of each sequence see ahead, as UniLM does", kAny, kFixed},
    }},
    {"Graph", loaders, {"node"}, {
      {"edges", &S::edges, "FILE", "the edge list"},
      {"features", &S::features, "FILE", "the nodes' features: dense columns, index:value pairs, or .npy"},
    }},
    {"Graph", train, {"node"}, {
      {"directed", &S::directed, "", "an edge leads only from its first node to its second", kAny, kFixed},
      {"embedding-dim", &S::embedding_dim, "N", "the width of the node table; 0 for none (default: 0 with features)",
       {0, 65536}, kFixed},
      {"hidden", &S::hidden, "N", "the width of the layers", {1, 65536}, kFixed},
      {"samples", &S::samples, "N,N", "neighbours to sample at each hop, nearest first; or all", kAny, kFixed},
      {"aggregator", &S::aggregator, "mean|meanpool|maxpool|lstm", "how neighbours are combined", kAny, kFixed},
      {"table-optimizer", &S::table_optimizer, "adagrad|adam|sgd", "the table's update rule", kAny, kFixed},
      {"table-lr", &S::table_lr, "RATE", "the table's peak learning rate", kNotNegative, kFixed},
    }},
    {"Graph", models, {"node"}, {
      {"servers", &S::servers, "N", "processes beside the workers that hold the table", {0, 4096}},
    }},
    {"Embedding", {"embed", "serve"}, text_tasks, {
      {"pooling", &S::pooling, "mean|cls|pooler|none", "none gives a row a token (default: the model's own, else mean)"},
    }},
    {"Server", {"serve"}, {}, {
      {"host", &S::host, "ADDRESS", "where to listen; 0.0.0.0 lets other machines in"},
      {"port", &S::port, "N", "0 takes any that is free", {0, 65535}},
      {"api-key", &S::api_key, "KEY", "clients must send it as a bearer token"},
      {"max-body-bytes", &S::max_body_bytes, "N", "a larger request gets status 413", kCount},
      {"max-queue", &S::max_queue, "N", "inputs that may wait or be computed; more get status 429", {1, 1e6}},
    }},
  };
}
// clang-format on

}  // namespace

std::string Command::spelled() const {
  return "lockstep " + name + (name == "train" && !task.empty() ? " " + task : "");
}

bool OptionGroup::serves(const Command& command) const {
  const auto has = [](const Names& names, std::string_view name) { return std::ranges::count(names, name) > 0; };
  if (!has(commands, command.name)) return false;
  if (tasks.empty() || command.task.empty() || has(tasks, command.task)) return true;
  // A task that no group names is a user's own, and takes what the text tasks have in common.
  const auto names_it = [&](const OptionGroup& group) { return has(group.tasks, command.task); };
  return has(tasks, "classify") && has(tasks, "lm") && std::ranges::none_of(option_groups(), names_it);
}

const std::vector<OptionGroup>& option_groups() {
  static const std::vector<OptionGroup> groups = declare();
  return groups;
}

std::vector<const Option*> options_of(const Command& command) {
  std::vector<const Option*> options;
  for (const OptionGroup& group : option_groups()) {
    if (!group.serves(command)) continue;
    for (const Option& option : group.options) options.push_back(&option);
  }
  return options;
}

std::span<const std::pair<std::string_view, std::string_view>> rival_options() {
  static constexpr auto kRivals = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"epochs", "steps"},
      {"grad-accum-steps", "micro-batch-size"},
      {"valid", "valid-fraction"},
      {"resume", "overwrite"},
      {"from-scratch", "keras-weights"},
      {"regression", "multi-label"},
  });
  return kRivals;
}

}  // namespace lockstep
