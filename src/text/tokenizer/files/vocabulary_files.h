#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "text/tokenizer/spec.h"

namespace lockstep {

/// A token a line. Only a line feed ends a line, since real vocabularies have U+2028 as a token.
Vocabulary read_vocab_txt(const std::filesystem::path& path);
void write_vocab_txt(const std::filesystem::path& path, const Vocabulary& vocabulary);

/// GPT-2's two files. Only the spec's vocabulary and merges are set.
TokenizerSpec read_vocab_and_merges(const std::filesystem::path& vocab_json, const std::filesystem::path& merges_txt);

/// Of tokens with their ids. `in_lines` leaves out those that a vocab.txt could not hold.
Vocabulary numbered_vocabulary(const std::vector<std::pair<std::string, uint64_t>>& entries, bool in_lines,
                               const std::string& where);

/// The ids of a merge's two parts. Throws an InputError if the vocabulary lacks one.
std::pair<int32_t, int32_t> merge_of(std::string_view left, std::string_view right, const Vocabulary& vocabulary,
                                     std::string_view where);
/// The same from "left right".
std::pair<int32_t, int32_t> merge_of(std::string_view both, const Vocabulary& vocabulary, std::string_view where);

}  // namespace lockstep
