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
  std::optional<std::string> source_column;
  std::optional<std::string> feature_columns;  ///< This and the next three are lists, parted by commas.
  std::optional<std::string> keep_columns;     ///< To be copied into each result, or "all".
  std::optional<std::string> labels;           ///< Names for the numbers from 0, or for a multi-hot list's positions.
  std::optional<std::string> missing_labels;   ///< Labels that mark a row as having none.
  std::optional<std::string> sheet;            ///< Of a workbook.
  std::optional<std::string> offsets;          ///< What the offsets of spans count: see data/tagged/offsets.h.
  std::optional<std::string> input_format;     ///< table, jsonl, conll or text
  std::optional<std::string> delimiter;        ///< One character, or tab, \t, comma, semicolon or space.
  std::optional<std::string> encoding;
  std::optional<bool> header;
  bool multi_label = false;   ///< Split label cells at commas, or at another sign that joins labels.
  bool single_label = false;  ///< Take each label cell whole, even where it looks like several labels.
};

}  // namespace lockstep
