#pragma once

#include <functional>
#include <vector>

#include "text/tokenizer/settings.h"
#include "text/tokenizer/stages/aligned_text.h"
#include "text/tokenizer/stages/bert_normalizer.h"

namespace lockstep {

/// Writes the next form of a text that is not empty into `out`, which is.
using Normalizer = std::function<void(const AlignedText& in, AlignedText& out)>;

/// Those of the stage "normalizer", in order. Throws an InputError for one that we lack.
std::vector<Normalizer> read_normalizers(const Settings& stages);

BertSettings read_bert_settings(const Settings& normalizer);

/// Unicode's NFD, NFKD, NFC or NFKC, with the tables of Unicode 9 as in Hugging Face's library.
Normalizer normal_form(bool compatible, bool composed);
/// Drops the combining marks of Unicode 9.
void strip_accents(const AlignedText& in, AlignedText& out);

/// SentencePiece's character map: a double-array trie, and the strings that its leaves point to.
Normalizer read_precompiled(const Settings& normalizer);

}  // namespace lockstep
