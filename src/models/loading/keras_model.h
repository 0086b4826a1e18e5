#pragma once

#include <optional>

#include "models/loading/model_card.h"
#include "models/loading/stored_weights.h"
#include "models/options.h"
#include "store/foreign/keras_file.h"

namespace lockstep {

/// A model that bert4keras built and Keras saved. The file has no architecture, so its layers' names and shapes stand
/// for one: an encoder, and on it at most a pooler, a dense layer and a CRF, or the heads of pretraining.
class KerasModel {
 public:
  /// `--keras-weights`; or else the model's own checkpoint, if that has Keras's names. Throws an InputError that names
  /// a layer which Lockstep has no counterpart of, or for `--labels` that do not fit.
  static std::optional<KerasModel> open(ModelSource& source, const ModelOptions& options, const KerasHead& head);

  const std::string& path() const { return file_.path; }
  /// Null where the layers could be BERT's or ELECTRA's.
  const Family* family() const;
  bool projects_embeddings() const { return file_.has_layer("Embedding-Mapping"); }
  /// What Lockstep would have recorded of training this head. Nothing for an encoder alone.
  const std::optional<ModelCard>& card() const { return card_; }

  /// Gives the config this model's depth and head, and notes how the file was read. Throws an InputError if they belong
  /// to different models.
  void fit(EncoderConfig& config, const Log& log) const;
  /// Throws an InputError for a CRF whose scale the options did not give. `weights` leaves such a one out.
  void require_whole_head() const;
  StoredWeights weights(const EncoderConfig& config) const;

 private:
  KerasModel(KerasFile file, const KerasHead& head);
  void add_layer(const KerasLayer& layer, const std::vector<std::string>& modules);
  void add_head_layer(const KerasLayer& layer);
  bool reads_each_token(const std::vector<std::string>& labels) const;
  void describe_head(const KerasHead& head);
  void describe_classifier(std::vector<std::string> labels, const KerasHead& head);
  void describe_tagger(std::vector<std::string> labels);
  void check_label_count(const std::vector<std::string>& labels, int64_t count) const;
  int64_t outputs() const;

  KerasFile file_;
  std::map<std::string, StoredWeights::Entry> entries_;
  int64_t depth_ = 0;                      ///< 0 where the layers are shared.
  std::vector<std::string> before_dense_;  ///< The layers without weights between the encoder and the dense head.
  std::optional<double> crf_scale_;
  std::optional<ModelCard> card_;
  std::string head_;  ///< For the user.
  std::string problem_type_;
};

}  // namespace lockstep
