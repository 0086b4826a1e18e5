#include "tasks/custom/setup.h"

#include <numeric>

#include "ops/crf.h"

namespace lockstep::custom {
namespace {

constexpr const char* kMemoryFile = "task.json";
constexpr int kMemoryVersion = 1;
constexpr float kCrfRateScale = 100;
/// Keeps a user's names apart from the encoder's, and from the heads that a pretrained model brings.
constexpr const char* kHeadPrefix = "head.";

/// The kernels trust what they are given.
CrfScores checked_scores(const at::Tensor& emissions, const at::Tensor& transitions,
                         const std::vector<int64_t>& lengths) {
  const int64_t rows = std::reduce(lengths.begin(), lengths.end());
  const int64_t tags = transitions.size(0);
  if (lengths.empty() || std::ranges::min(lengths) < 1) fail("Crf: every sequence needs a length of 1 or more");
  if (emissions.sizes() != at::IntArrayRef{rows, tags}) {
    fail("Crf: the emissions are {}, expected [{}, {}]", c10::str(emissions.sizes()), rows, tags);
  }
  const at::Tensor ends = at::zeros({tags}, transitions.options());
  return {emissions.to(at::kFloat).contiguous(), transitions, ends, ends, lengths};
}

}  // namespace

at::Tensor Crf::loss(const at::Tensor& emissions, const at::Tensor& tags, const std::vector<int64_t>& lengths) const {
  const CrfScores scores = checked_scores(emissions, transitions.value(), lengths);
  if (tags.scalar_type() != at::kLong || tags.sizes() != at::IntArrayRef{emissions.size(0)} ||
      (tags.lt(0) | tags.ge(emissions.size(1))).any().item<bool>()) {
    fail("Crf: expected {} int64 tags from 0 to {}", emissions.size(0), emissions.size(1) - 1);
  }
  return crf_loss(scores, tags.contiguous());
}

at::Tensor Crf::best_paths(const at::Tensor& emissions, const std::vector<int64_t>& lengths) const {
  return crf_best_paths(checked_scores(emissions.detach(), transitions.value().detach(), lengths));
}

Setup::State::State(const std::string& task, TextModel& model, const std::vector<Json>* rows, const Json& options)
    : model_(model), rows_(rows), options_(options) {
  const bool ours = model.files.card && model.files.card->task == task;
  const auto path = ours ? model.files.source->find(kMemoryFile) : std::nullopt;
  if (!ours) forget_stored_head();
  if (!path) return;
  const Json file = read_json(*path);
  check_format_version(file, kMemoryVersion, *path);
  stored_ = json_field(file, "remembered", stored_, *path);
}

void Setup::State::save(const Json& remembered, const std::filesystem::path& folder) {
  write_json(folder / kMemoryFile, {{"format_version", kMemoryVersion}, {"remembered", remembered}});
}

void Setup::State::forget_stored_head() {
  if (StoredWeights* stored = model_.weights.stored()) stored->hide(kHeadPrefix);
}

Json Setup::State::option(const std::string& name) const {
  if (!options_.contains(name)) fail("Setup: the task's Definition has no option {}", quote(name));
  return options_[name];
}

Json Setup::State::remember(const std::string& name, const std::function<Json(const std::vector<Json>&)>& learn) {
  if (!names_.empty()) fail("Setup: remember({}) comes after a parameter, and must come before all", quote(name));
  if (remembered_.contains(name)) fail("Setup: {} is remembered twice", quote(name));
  if (rows_ == nullptr) {
    if (stored_.contains(name)) return remembered_[name] = stored_[name];
    reject("--model {}: its {} has no {}", model_.files.source->name(), kMemoryFile, quote(name));
  }
  try {
    remembered_[name] = learn(*rows_);
  } catch (const Json::exception& error) {
    reject("--train: a row does not suit this task, which was looking for its {}: {}", name, error.what());
  }
  // A head that was trained for other labels would be a wrong start.
  if (!stored_.contains(name) || stored_[name] != remembered_[name]) forget_stored_head();
  return remembered_[name];
}

lockstep::Parameter& Setup::State::add(const std::string& name, at::IntArrayRef shape, const Initializer& initial) {
  if (!names_.insert(name).second) fail("Setup: two parameters are named {}", quote(name));
  if (shape.empty() || std::ranges::min(shape) < 1) {
    fail("Setup: the shape of {} is {}; expected one size or more, all positive", quote(name), c10::str(shape));
  }
  return model_.weights.add({kHeadPrefix + name}, shape, initial,
                            rows_ != nullptr ? IfMissing::initialize : IfMissing::refuse);
}

int64_t Setup::width() const { return state_.config().width; }

Json Setup::option(const std::string& name) const { return state_.option(name); }

Json Setup::remember(const std::string& name, const std::function<Json(const std::vector<Json>&)>& learn) {
  return state_.remember(name, learn);
}

Parameter Setup::parameter(const std::string& name, at::IntArrayRef shape, double deviation, double mean) {
  const auto initial = [&](at::IntArrayRef sizes, const Random& random) {
    return normal_values(deviation)(sizes, random) + mean;
  };
  return Parameter(state_.add(name, shape, initial).value);
}

Dense Setup::dense(const std::string& name, int64_t inputs, int64_t outputs) {
  return {parameter(name + ".weight", {outputs, inputs}, state_.config().initial_deviation),
          parameter(name + ".bias", {outputs}, 0)};
}

Crf Setup::crf(const std::string& name, int64_t tags) {
  lockstep::Parameter& transitions = state_.add(name + ".transitions", {tags, tags}, constant_values(0));
  transitions.rate_scale = kCrfRateScale;
  transitions.decays = false;
  return {Parameter(transitions.value)};
}

}  // namespace lockstep::custom
