#include "text/tokenizer/subwords/subword_model.h"
#include "text/tokenizer/unicode.h"

namespace lockstep {
namespace {

/// Takes the longest piece, again and again. A word that can't be finished, or is too long, is unknown as a whole.
class WordPiece final : public SubwordModel {
 public:
  WordPiece(const Vocabulary& vocabulary, int32_t unknown, int32_t longest_word)
      : vocabulary_(vocabulary), unknown_(unknown), longest_word_(longest_word) {}

  void split(std::string_view word, std::vector<Subword>& tokens) const override {
    const size_t before = tokens.size();
    size_t at = 0;
    if (std::ssize(word) <= longest_word_ || count_characters(word) <= longest_word_) {
      while (const auto piece = vocabulary_.longest_piece(word.substr(at), at > 0)) {
        tokens.push_back({piece->id, ByteRange::of(at, at + piece->size)});
        at += piece->size;
        if (at == word.size()) return;
      }
    }
    tokens.resize(before);
    tokens.push_back({unknown_, ByteRange::of(0, word.size())});
  }

  std::optional<int32_t> unknown_id() const override { return unknown_; }

 private:
  const Vocabulary& vocabulary_;
  int32_t unknown_;
  int32_t longest_word_;  ///< In characters.
};

}  // namespace

std::unique_ptr<SubwordModel> read_word_piece(const Settings& model, const TokenizerSpec& spec) {
  constexpr int32_t kMostCharacters = 1000;  // A word takes time quadratic in its length.
  const auto prefix = model.get<std::string>("continuing_subword_prefix", "##");
  if (prefix != Vocabulary::kContinuation)
    reject("{}: pieces start with {}, where \"##\" was expected", model.where, quote(prefix));
  const int32_t longest_word = model.get("max_input_chars_per_word", 100);
  if (longest_word > kMostCharacters)
    reject("{}: max_input_chars_per_word is {}, above the limit of {}", model.where, longest_word, kMostCharacters);
  const auto name = model.get<std::string>("unk_token", "[UNK]");
  std::optional<int32_t> unknown = spec.vocabulary.find(name);
  if (const auto added = std::ranges::find(spec.added, name, &AddedToken::content); added != spec.added.end())
    unknown = added->id;
  if (!unknown) reject("{}: the vocabulary has no {} token", model.where, name);
  return std::make_unique<WordPiece>(spec.vocabulary, *unknown, longest_word);
}

}  // namespace lockstep
