#pragma once

#include <optional>
#include <string>

namespace lockstep {

/// What the user said of a file's form. Whatever is left out is detected.
struct InputOptions {
  std::optional<std::string> text_column;  ///< Each column is a name, or a number from 1.
  std::optional<std::string> text_pair_column;
  std::optional<std::string> label_column;
  std::optional<std::string> target_column;
  std::optional<std::string> node_column;
  std::optional<std::string> input_format;  ///< table, jsonl, conll or text
  std::optional<std::string> delimiter;     ///< One character, or tab, \t, comma, semicolon or space.
  std::optional<std::string> encoding;
  std::optional<bool> header;
  bool multi_label = false;  ///< Split label cells at commas.
};

}  // namespace lockstep
