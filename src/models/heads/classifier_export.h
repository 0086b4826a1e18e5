#pragma once

#include "models/text_model.h"

namespace lockstep {

// Transformers' classifiers read the first token through a hidden layer. A head that reads something else is saved with
// layers that give that class the same logits, and those are taken away again at loading.

/// Whether there are such layers for `head`, which is "mean" or "cls", with that many outputs. If not, the model is
/// saved as a bare encoder, since the classifier's class would compute something else.
bool can_export_head(const EncoderConfig& config, std::string_view head, int64_t outputs);

/// For the head that `card` names. Changes the tensors and the `config` that are about to be written, and notes in
/// `card` what it added.
void add_export_layers(const EncoderConfig& encoder, NamedTensors& tensors, Json& config, ModelCard& card);

/// Notes in `card` that the model is being written without them.
void omit_export_layers(ModelCard& card);

/// How many of the config's layers are not the encoder's own.
int64_t count_export_layers(const std::optional<ModelCard>& card);

/// Gives back the very bits that `add_export_layers` was given.
void remove_export_layers(StoredWeights& stored, const Pretrained& pretrained);

}  // namespace lockstep
