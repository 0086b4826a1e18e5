#pragma once

#include "models/loading/keras_model.h"

// What a model is, where its files were not written to say so.

namespace lockstep {

/// From `flag`, which is `--family`, the config, and the names in a TensorFlow checkpoint or in `keras`. Throws an
/// InputError where they contradict each other, or leave two families.
const Family& detect_family(ModelSource& source, const ConfigFile& config, const std::optional<KerasModel>& keras,
                            const std::optional<std::string>& flag);

/// The model's `lockstep.json`, or else a card for the head that its Keras weights or its checkpoint have.
std::optional<ModelCard> card_of(ModelSource& source, const ModelOptions& options, const KerasHead& head);

}  // namespace lockstep
