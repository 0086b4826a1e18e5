#include <algorithm>
#include <functional>

#include "text/tokenizer/subwords/pair_table.h"
#include "text/tokenizer/subwords/subword_model.h"
#include "text/tokenizer/unicode.h"

namespace lockstep {
namespace {

/// Byte-pair encoding: starts from characters, and merges the pair of lowest rank until none is left. The pairs wait
/// in a heap, so a word of n characters takes n log n.
class Bpe final : public SubwordModel {
 public:
  Bpe(const Settings& model, const TokenizerSpec& spec)
      : vocabulary_(spec.vocabulary),
        bytes_(model, vocabulary_),
        fuses_unknown_(model.get("fuse_unk", false)),
        takes_whole_words_(model.get("ignore_merges", false)) {
    if (const std::string name = model.text("unk_token"); !name.empty()) {
      unknown_ = vocabulary_.find(name);
      if (!unknown_) reject("{}: the vocabulary has no {} token", model.where, name);
    }
    std::string text;
    for (char32_t code = 0; code < short_ids_.size(); ++code) {
      text.clear();
      append_character(text, code);
      short_ids_[code] = vocabulary_.find(text).value_or(-1);
    }
    for (int32_t rank = 0; const auto& [left, right] : spec.merges) {
      const auto id = vocabulary_.find((text = vocabulary_.token(left)) += vocabulary_.token(right));
      if (!id) reject("{}: merge {} makes {}, which is not in the vocabulary", model.where, rank + 1, quote(text));
      merges_.at(left, right) = {rank++, *id};
    }
  }

  void split(std::string_view word, std::vector<Subword>& tokens) const override {
    if (const auto id = takes_whole_words_ ? vocabulary_.find(word) : std::nullopt)
      return tokens.push_back({*id, ByteRange::of(0, word.size())});
    thread_local std::vector<Symbol> symbols;
    spell(word, symbols);
    merge_all(symbols);
    for (uint32_t at = 0; const Symbol& symbol : symbols) {
      if (symbol.size > 0) tokens.push_back({symbol.id, {at, at + symbol.size}});
      at += symbol.size;
    }
  }

  std::optional<int32_t> unknown_id() const override { return unknown_; }

 private:
  struct Merge {
    int32_t rank = 0;
    int32_t id = 0;
  };

  struct Symbol {
    int32_t id;
    uint32_t size;  ///< In bytes; 0 once the one before has taken it in.
    int32_t previous;
    int32_t next;
  };

  struct Candidate {
    uint64_t order;  ///< The rank, and then the left symbol.
    int32_t id;
  };

  int32_t id_of(std::string_view character) const {
    if (character.size() > 2) return vocabulary_.find(character).value_or(-1);
    return short_ids_[character.size() == 1 ? character[0] : ((character[0] & 0x1F) << 6) | (character[1] & 0x3F)];
  }

  /// With no token for the unknown, a character that the vocabulary lacks is dropped.
  void spell(std::string_view word, std::vector<Symbol>& symbols) const {
    symbols.clear();
    const auto add = [&](int32_t id, size_t size) {
      const auto place = static_cast<int32_t>(symbols.size());
      symbols.push_back({id, static_cast<uint32_t>(size), place - 1, place + 1});
    };
    size_t unknown_bytes = 0;
    const auto end_unknown = [&] {
      if (unknown_bytes > 0 && unknown_) add(*unknown_, std::exchange(unknown_bytes, 0));
    };
    while (!word.empty()) {
      const std::string_view character = word.substr(0, character_size(word[0]));
      word.remove_prefix(character.size());
      if (const int32_t id = id_of(character); id >= 0) {
        end_unknown();
        add(id, character.size());
      } else if (bytes_.spells(character)) {
        for (const char byte : character) add(bytes_.id(byte), 1);
      } else {
        if (!fuses_unknown_) end_unknown();
        unknown_bytes += character.size();
      }
    }
    end_unknown();
  }

  void merge_all(std::vector<Symbol>& symbols) const {
    thread_local std::vector<Candidate> thread_heap;
    std::vector<Candidate>& heap = thread_heap;
    heap.clear();
    const auto count = static_cast<int32_t>(symbols.size());
    const auto merge_at = [&](int32_t left) {
      const bool has_pair = left >= 0 && symbols[left].size > 0 && symbols[left].next < count;
      return has_pair ? merges_.find(symbols[left].id, symbols[symbols[left].next].id) : nullptr;
    };
    const auto offer = [&](int32_t left) {
      const Merge* merge = merge_at(left);
      if (merge == nullptr) return;
      heap.push_back({(static_cast<uint64_t>(merge->rank) << 32) | static_cast<uint64_t>(left), merge->id});
      std::ranges::push_heap(heap, std::greater(), &Candidate::order);
    };
    for (int32_t left = 0; left < count; ++left) offer(left);
    while (!heap.empty()) {
      std::ranges::pop_heap(heap, std::greater(), &Candidate::order);
      const Candidate best = heap.back();
      heap.pop_back();
      const auto left = static_cast<int32_t>(best.order & UINT32_MAX);
      if (const Merge* merge = merge_at(left); merge == nullptr || merge->id != best.id) continue;  // Out of date.
      Symbol& symbol = symbols[left];
      Symbol& right = symbols[symbol.next];
      symbol = {best.id, symbol.size + std::exchange(right.size, 0), symbol.previous, right.next};
      if (symbol.next < count) symbols[symbol.next].previous = left;
      offer(symbol.previous);
      offer(left);
    }
  }

  const Vocabulary& vocabulary_;
  ByteFallback bytes_;
  bool fuses_unknown_;
  bool takes_whole_words_;
  std::optional<int32_t> unknown_;
  std::array<int32_t, 0x800> short_ids_{};  ///< Of the characters of one or two bytes; -1 for none.
  PairTable<Merge> merges_;
};

}  // namespace

std::unique_ptr<SubwordModel> read_bpe(const Settings& model, const TokenizerSpec& spec) {
  for (const char* key : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (!model.text(key).empty()) reject("{}: BPE with a {} is not supported", model.where, key);
  }
  if (model.get("dropout", 0.0) != 0)
    reject("{}: BPE with dropout is not supported\nSet the model's \"dropout\" to null.", model.where);
  return with_word_cache(std::make_unique<Bpe>(model, spec));
}

}  // namespace lockstep
