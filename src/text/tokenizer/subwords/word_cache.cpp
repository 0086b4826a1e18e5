#include <atomic>
#include <functional>
#include <span>

#include "text/tokenizer/subwords/subword_model.h"

namespace lockstep {
namespace {

/// Each thread has one table for all models, in which a word takes the place of any other with its hash.
class CachedModel final : public SubwordModel {
 public:
  explicit CachedModel(std::unique_ptr<SubwordModel> model) : model_(std::move(model)) {
    static std::atomic<uint32_t> made = 0;
    owner_ = ++made;
  }

  void split(std::string_view word, std::vector<Subword>& tokens) const override {
    if (word.size() > kLongestWord) return model_->split(word, tokens);
    thread_local std::vector<Entry> table(kEntries);
    Entry& entry = table[std::hash<std::string_view>()(word) % kEntries];
    if (entry.owner == owner_ && std::string_view(entry.word.data(), entry.size) == word) {
      for (size_t i = 0; i < entry.count; ++i) tokens.push_back({entry.ids[i], {entry.firsts[i], entry.ends[i]}});
      return;
    }
    const size_t before = tokens.size();
    model_->split(word, tokens);
    if (tokens.size() - before <= kMostTokens) remember(word, std::span(tokens).subspan(before), entry);
  }

  std::optional<int32_t> unknown_id() const override { return model_->unknown_id(); }

 private:
  static constexpr size_t kEntries = 1 << 15;
  static constexpr size_t kLongestWord = 22;  ///< In bytes. These two make an entry one line of the processor's cache.
  static constexpr size_t kMostTokens = 6;

  struct alignas(64) Entry {
    uint32_t owner = 0;
    std::array<int32_t, kMostTokens> ids{};
    std::array<uint8_t, kMostTokens> firsts{};
    std::array<uint8_t, kMostTokens> ends{};
    uint8_t count = 0;
    uint8_t size = 0;
    std::array<char, kLongestWord> word{};
  };

  void remember(std::string_view word, std::span<const Subword> tokens, Entry& entry) const {
    entry.owner = owner_;
    entry.size = word.copy(entry.word.data(), word.size());
    entry.count = tokens.size();
    for (size_t i = 0; i < tokens.size(); ++i) {
      entry.ids[i] = tokens[i].id;
      entry.firsts[i] = tokens[i].range.first;
      entry.ends[i] = tokens[i].range.end;
    }
  }

  std::unique_ptr<SubwordModel> model_;
  uint32_t owner_ = 0;
};

}  // namespace

std::unique_ptr<SubwordModel> with_word_cache(std::unique_ptr<SubwordModel> model) {
  return std::make_unique<CachedModel>(std::move(model));
}

}  // namespace lockstep
