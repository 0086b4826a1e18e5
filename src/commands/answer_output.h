#pragma once

#include <memory>
#include <span>
#include <string>

#include "commands/results.h"
#include "io/answers/answer_format.h"
#include "options/values.h"

namespace lockstep {

/// The results of `predict`, `embed` or `tokenize`, in the `--output-format`.
class AnswerOutput {
 public:
  /// Throws an InputError for options that the format does not allow, besides those of Results. Warns if the name of
  /// `--output` suggests another format than the default.
  AnswerOutput(const OptionValues& options, const Log& log);

  /// Whether these options ask for the answers' JSON Lines just as they are, so that `write_lines` will do.
  static bool takes_lines(const OptionValues& options);
  void write_lines(std::string_view lines) { results_.write(lines); }

  /// Otherwise call this once, with `Answerer::example_answer`, and then `write`.
  void start(Json example);
  void write(std::span<const Answer> answers);

  void finish();

 private:
  std::string format_name_;
  Results results_;
  std::unique_ptr<AnswerFormat> format_;
  std::string held_;  ///< All of an array that goes to a pipe, since its header holds the number of rows.
};

}  // namespace lockstep
