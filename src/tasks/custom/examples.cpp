#include "tasks/custom/examples.h"

#include "base/digest.h"
#include "data/json_objects.h"
#include "tasks/common/given_input.h"
#include "tasks/common/text_files.h"
#include "tasks/common/text_input.h"
#include "tasks/custom/tokens.h"

namespace lockstep {
namespace {

/// What must be alike in all examples, for their targets to be joined.
std::string form_of(const custom::Targets& targets) {
  std::vector<std::string> parts;
  parts.reserve(targets.tensors.size());
  for (const auto& [name, tensor] : targets.tensors) {
    parts.push_back(c10::str(name, " (rows of ", tensor.scalar_type(), tensor.sizes().slice(1), ")"));
  }
  return parts.empty() ? "none" : list_names(parts, parts.size());
}

/// The user's tensor may be a view of memory that is about to go.
Tensor owned_rows(const Tensor& tensor) {
  return at::atleast_1d(tensor.detach().cpu()).clone(at::MemoryFormat::Contiguous);
}

}  // namespace

void CustomRows::read(const std::string& path, const Context& context) {
  const auto& form = context.options.get<InputOptions>();
  Lookahead lines(path, Detect::from_whole_file, form);
  if (form.input_format ? form.input_format != "jsonl" : !holds_json_objects(lines)) {
    reject("{}: the task {} learns from JSON Lines\nWrite each example as {{\"text\": ...}}, with its targets.",
           lines.name(), context.options.command().task);
  }
  const int64_t before = std::ssize(objects);
  JsonObjects source(lines);
  while (std::optional<JsonObject> object = source.next(/*wait=*/true)) {
    objects.push_back(std::move(object->value));
    places.push_back(lines.where(object->line));
  }
  if (std::ssize(objects) == before) reject("{}: the JSON holds no examples", lines.name());
  context.log.note("{}: {}; {} ({})", path, count_of(std::ssize(objects) - before, "row"), source.format(),
                   lines.description());
}

std::map<std::string, Tensor> CustomBatch::joined_targets(at::Device device) const {
  std::map<std::string, Tensor> joined;
  for (const auto& [name, first] : wanted[0]->tensors) {
    std::vector<Tensor> parts;
    parts.reserve(wanted.size());
    for (const custom::Targets* each : wanted) parts.push_back(each->tensors.at(name));
    joined[name] = at::cat(parts).to(device);
  }
  return joined;
}

CustomExamples::CustomExamples(std::string_view title, const CustomRows& rows, const Columns& columns,
                               const CustomModel& model, const Log& log) {
  const Pretrained& files = model.text().files;
  Progress progress(log, "tokenize", "examples", std::ssize(rows.objects));
  TokenCounts counts;
  for (size_t i = 0; i < rows.objects.size(); ++i) {
    try {
      add(rows.objects[i], columns, model);
    } catch (const c10::Error& error) {
      reject("{}: {}", rows.places[i], error.what_without_backtrace());
    } catch (const std::exception& error) {
      reject("{}: {}", rows.places[i], error.what());
    }
    counts.add(encodings_.back(), files.tokenizer);
    progress.update(counts.examples);
  }
  counts.report(title, files, log);
}

void CustomExamples::add(const Json& row, const Columns& columns, const CustomModel& model) {
  const Pretrained& files = model.text().files;
  const Json texts = given_texts(row, columns);
  if (texts.size() > 1) files.require_pairs();
  Encoding encoding = encode_texts(texts, files.tokenizer, {.max_length = files.max_length, .offsets = true});
  custom::Targets targets = model.task().read(row, tokens_of(encoding, files.tokenizer));
  for (auto& [name, tensor] : targets.tensors) tensor = owned_rows(tensor);
  if (targets.terms < 0) reject("the task counts {} terms of the loss here", targets.terms);
  if (!targets_.empty() && form_of(targets) != form_of(targets_[0])) {
    reject("the targets are {}, but those of the first row are {}", form_of(targets), form_of(targets_[0]));
  }
  encoding.offsets = std::vector<Span>();
  encodings_.push_back(std::move(encoding));
  targets_.push_back(std::move(targets));
}

std::unique_ptr<Batch> CustomExamples::make_batch(std::span<const BatchItem> items,
                                                  const BatchContext& /*batch_context*/) const {
  auto batch = std::make_unique<CustomBatch>();
  for (const BatchItem& item : items) {
    batch->packed.append(encodings_[item.example].ids, encodings_[item.example].first_segment, item.place);
    batch->wanted.push_back(&targets_[item.example]);
    batch->targets += targets_[item.example].terms;
  }
  batch->tokens = batch->packed.rows();
  return batch;
}

uint64_t CustomExamples::digest() const {
  Digest digest;
  for (const Encoding& encoding : encodings_) digest.add_all(encoding.ids).add(encoding.first_segment);
  for (const custom::Targets& targets : targets_) {
    digest.add(targets.terms);
    for (const auto& [name, tensor] : targets.tensors) {
      digest.add(name).add(std::string_view(static_cast<const char*>(tensor.const_data_ptr()), tensor.nbytes()));
    }
  }
  return digest.value();
}

}  // namespace lockstep
