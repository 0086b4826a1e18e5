#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "models/loading/model_card.h"
#include "text/tokenizer/tokenizer.h"

// A model's card lists its files, so that one which was cut short, swapped or lost is noticed. The JSON files are
// configuration: they must be there, and their owner may edit them. A model that others saved has no card to go by.

namespace lockstep {

/// Writes `card` into `folder`, with the list and the checksums of the files that lie there.
void write_card_for_files(ModelCard card, const std::filesystem::path& folder);

/// Throws an InputError unless the vocabulary is the one that was saved. Reads, and so downloads, no weights.
Tokenizer load_checked_tokenizer(ModelSource& source, std::optional<bool> lower_case, const Log& log);

/// Throws an InputError unless the weights, and any graph and table, are those that were saved.
void check_saved_weights(ModelSource& source);

/// The files in a folder that loading a model from it may read, whoever saved them.
std::vector<std::filesystem::path> model_files_in(const std::filesystem::path& folder);

}  // namespace lockstep
