#include "api/loaded_model.h"

#include "api/arguments.h"
#include "commands/context.h"
#include "data/column_names.h"
#include "models/loading/detection.h"
#include "models/text_model.h"
#include "tasks/embed/embed.h"
#include "tasks/tasks.h"

namespace lockstep {
namespace {

bool takes(const Command& command, const Given& given) {
  bool negated = false;
  return find_option(command, given.name, negated) != nullptr;
}

void refuse_options_of_files_and_workers(const Options& options) {
  const auto refuse = [&](std::string_view name, std::string_view reason) {
    for (const auto& [given, value] : options) {
      if (fold_name(given) == fold_name(name) && !value.is_null()) reject("--{}: {}\nLeave it out.", name, reason);
    }
  };
  refuse("model", "the model is named by the first argument");
  for (const char* name : {"workers", "servers", "hosts"}) refuse(name, "a loaded model computes in this process");
  for (const char* name : {"data", "output", "config", "text-column", "text-pair-column", "label-column",
                           "target-column", "node-column"}) {
    refuse(name, "a loaded model takes its inputs from memory, and returns its answers");
  }
}

/// Makes the contexts of `predict` and `embed` from one set of options.
class Loader {
 public:
  Loader(const std::string& name, Options options) : source_(open_model(name, job_.log())) {
    options["model"] = name;
    options["data"] = "-";  // The commands require it; `context_for` takes it out again.
    flags_ = Request::parse({"predict"}, as_flags({"predict"}, options)).flags;
    card_ = card_of(*source_, request_for({"predict"}, {"embed"}).resolve({}));
  }

  LoadedModel load() {
    LoadedModel model;
    const TaskKind* task = nullptr;
    try {
      task = &task_of(*source_, card_);
    } catch (const InputError& error) {
      model.headless = error.what();
    }
    const Command embed{"embed", task != nullptr ? std::string(task->name) : ""};
    const Command predict{task != nullptr ? "predict" : "embed", embed.task};

    Context context = context_for(predict, embed);
    if (task != nullptr) load_head(*task, context, model);
    context = context_for(embed, predict);
    if (std::ranges::count(flags_, "max_length", [](const Given& flag) { return fold_name(flag.name); }) > 0) {
      model.given_length = context.settings.max_length;
    }
    if (task != nullptr && task->for_embedding != nullptr) {
      model.embedder = task->for_embedding(context);
    } else {
      load_text_embedder(context, model);
    }
    describe(context.settings, model);
    return model;
  }

 private:
  /// An option that only the `other` command takes is left to it. One that neither takes is refused by name.
  Request request_for(const Command& command, const Command& other) const {
    Request request{.command = command, .flags = flags_};
    std::erase_if(request.flags, [&](const Given& flag) { return !takes(command, flag) && takes(other, flag); });
    return request;
  }

  Context context_for(const Command& command, const Command& other) const {
    Context context = make_context(request_for(command, other), card_ ? card_->defaults() : std::vector<Given>(), job_);
    context.settings.data.reset();
    return context;
  }

  void load_head(const TaskKind& task, Context& context, LoadedModel& model) const {
    try {
      model.predictor = task.for_prediction(context);
    } catch (const InputError& error) {
      // Others' configs often name a class whose head the weights lack, and such a model can still embed.
      if (card_) throw;
      model.headless = error.what();
      return;
    }
    model.info.task = task.name;
    model.info.labels = model.predictor->traits().labels;
  }

  static void load_text_embedder(Context& context, LoadedModel& model) {
    auto [embedder, recipe] =
        make_unscaled_embedder(context, model.predictor ? model.predictor->traits().text : nullptr);
    model.embedder = std::move(embedder);
    model.info.pooling = recipe.pooling;
    model.info.normalizes = recipe.normalize;
    model.info.max_length = *recipe.max_length;
  }

  static void describe(const Settings& settings, LoadedModel& model) {
    const ModelTraits traits = model.embedder->traits();
    model.info.width = traits.text != nullptr ? traits.text->files.config.width : traits.width;
    model.info.device = settings.device;
    model.info.precision = settings.precision;
    model.info.batch_size = settings.batch_size;
    model.threads = static_cast<int>(*settings.threads);
  }

  const Job job_ = Job::embedded();
  std::unique_ptr<ModelSource> source_;
  std::optional<ModelCard> card_;
  std::vector<Given> flags_;
};

}  // namespace

LoadedModel LoadedModel::open(const std::string& name, const Options& options) {
  refuse_options_of_files_and_workers(options);
  if (name.empty()) reject("the model's name is empty\nGive a folder, or a name on the Hugging Face hub.");
  return Loader(name, options).load();
}

}  // namespace lockstep
