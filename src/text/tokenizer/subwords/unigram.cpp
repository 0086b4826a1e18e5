#include <algorithm>
#include <charconv>
#include <cmath>

#include "text/tokenizer/subwords/pair_table.h"
#include "text/tokenizer/subwords/subword_model.h"
#include "text/tokenizer/unicode.h"

namespace lockstep {
namespace {

/// Hugging Face's library reads a number as its digits over a power of ten, which rounds twice. The last bit decides
/// between paths with the same pieces in another order, as in a row of dashes.
double as_the_peer_reads(double score) {
  std::array<char, 32> text{};
  const char* end = std::to_chars(text.begin(), text.end(), std::abs(score), std::chars_format::scientific).ptr;
  uint64_t digits = 0;
  int places = -1;
  const char* at = text.data();
  for (; at != end && *at != 'e'; ++at) {
    if (*at == '.') continue;
    digits = (10 * digits) + (*at - '0');
    ++places;
  }
  int exponent = 0;
  std::from_chars(at + 2, end, exponent);
  places -= at[1] == '-' ? -exponent : exponent;
  return places <= 0 ? score : std::copysign(static_cast<double>(digits) / std::pow(10.0, places), score);
}

/// The pieces whose scores have the highest sum, by Viterbi's algorithm over a trie of the vocabulary.
class Unigram final : public SubwordModel {
 public:
  Unigram(const Settings& model, const TokenizerSpec& spec)
      : vocabulary_(spec.vocabulary), bytes_(model, vocabulary_), unknown_(model.get("unk_id", -1)) {
    constexpr size_t kLongestPiece = 512;  // In bytes. Each place in a word may be followed this far.
    constexpr double kUnknownPenalty = 10;
    std::ranges::transform(spec.scores, std::back_inserter(scores_), as_the_peer_reads);
    if (std::ssize(scores_) != vocabulary_.size()) reject("{}: the Unigram's pieces have no scores", model.where);
    if (unknown_ < 0 || unknown_ >= vocabulary_.size())
      reject("{}: the Unigram's unk_id is missing, or outside the vocabulary of {}", model.where, vocabulary_.size());
    unknown_score_ = std::ranges::min(scores_) - kUnknownPenalty;
    for (int32_t id = 0, nodes = 0; id < vocabulary_.size(); ++id) {
      std::string_view rest = vocabulary_.token(id);
      if (rest.size() > kLongestPiece)
        reject("{}: the piece {} is longer than the limit of {} bytes", model.where, quote(rest), kLongestPiece);
      for (int32_t node = 0; !rest.empty();) {
        Edge& edge = trie_.at(node, take_character(rest));
        if (rest.empty()) edge.id = id;
        if (!rest.empty() && edge.node == 0) edge.node = ++nodes;
        node = edge.node;
      }
    }
  }

  void split(std::string_view word, std::vector<Subword>& tokens) const override {
    thread_local std::vector<Path> paths;
    find_best_paths(word, paths);
    const auto before = std::ssize(tokens);
    for (size_t end = word.size(); end > 0;) {
      const int32_t id = paths[end].id;
      size_t start = paths[end].start;
      while (id == unknown_ && start > 0 && paths[start].id == unknown_) start = paths[start].start;
      const ByteRange range = ByteRange::of(start, std::exchange(end, start));
      const std::string_view text = range.in(word);
      const std::optional<int32_t> known = id == unknown_ ? vocabulary_.find(text) : id;
      if (!known && bytes_.spells(text)) {
        for (auto byte = text.rbegin(); byte != text.rend(); ++byte) tokens.push_back({bytes_.id(*byte), range});
      } else {
        tokens.push_back({known.value_or(unknown_), range});
      }
    }
    std::reverse(tokens.begin() + before, tokens.end());
  }

  std::optional<int32_t> unknown_id() const override { return unknown_; }

 private:
  struct Edge {
    int32_t node = 0;  ///< 0 where no piece goes on.
    int32_t id = -1;   ///< Of the piece that ends here.
  };

  /// The best way to reach a place in the word, by its last piece.
  struct Path {
    double score = 0;
    uint32_t start = 0;
    int32_t id = -1;
  };

  static int32_t take_character(std::string_view& text) {
    const size_t size = character_size(text[0]);
    int32_t code = static_cast<unsigned char>(text[0]) & (size == 1 ? 0x7F : 0xFF >> (size + 1));
    for (size_t i = 1; i < size; ++i) code = (code << 6) | (text[i] & 0x3F);
    text.remove_prefix(size);
    return code;
  }

  /// Of two paths that tie, the one whose last piece starts first wins.
  void find_best_paths(std::string_view word, std::vector<Path>& paths) const {
    paths.assign(word.size() + 1, {});
    for (size_t start = 0, next = 0; start < word.size(); start = next) {
      const auto offer = [&](size_t end, int32_t id, double score) {
        score += paths[start].score;
        if (paths[end].id < 0 || score > paths[end].score) paths[end] = {score, static_cast<uint32_t>(start), id};
      };
      next = start + character_size(word[start]);
      bool has_character = false;
      std::string_view rest = word.substr(start);
      for (int32_t node = 0; const Edge* edge = trie_.find(node, take_character(rest));) {
        const size_t end = word.size() - rest.size();
        if (edge->id >= 0) offer(end, edge->id, scores_[edge->id]);
        has_character |= edge->id >= 0 && end == next;
        node = edge->node;
        if (node == 0 || rest.empty()) break;
      }
      if (!has_character) offer(next, unknown_, unknown_score_);
    }
  }

  const Vocabulary& vocabulary_;
  std::vector<double> scores_;
  ByteFallback bytes_;
  int32_t unknown_;
  double unknown_score_ = 0;
  PairTable<Edge> trie_;  ///< By node and character. The root is node 0.
};

}  // namespace

std::unique_ptr<SubwordModel> read_unigram(const Settings& model, const TokenizerSpec& spec) {
  return with_word_cache(std::make_unique<Unigram>(model, spec));
}

}  // namespace lockstep
