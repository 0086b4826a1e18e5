#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "tasks/common/pretrained.h"

namespace lockstep {

/// What `train` starts from without `--model`.
constexpr const char* kDefaultTextModel = "sentence-transformers/all-MiniLM-L6-v2";
/// That one has no language-model head, and a new one needs far more text than most runs bring.
constexpr const char* kDefaultMaskedModel = "google-bert/bert-base-uncased";

/// Opens `--model`. Where that is a task's English default, and it can't spell the training text, opens a multilingual
/// model instead and says so. If the one that suits is out of reach and the other is in the cache, it warns and opens
/// that. `sample` is called only for such a choice.
Pretrained open_for_texts(const OptionValues& options, const std::function<std::vector<std::string>()>& sample,
                          const Log& log);

/// The texts of some hundreds of `items`, evenly spaced.
template <typename Item, typename TextOf>
std::vector<std::string> sample_texts(const std::vector<Item>& items, TextOf text_of) {
  constexpr size_t kSample = 500;
  std::vector<std::string> texts;
  for (size_t i = 0; i < items.size(); i += std::max<size_t>(1, items.size() / kSample))
    texts.push_back(std::invoke(text_of, items[i]));
  return texts;
}

}  // namespace lockstep
