#include "commands/answer_output.h"

#include <unistd.h>

#include "data/column_names.h"
#include "data/input_options.h"

namespace lockstep {
namespace {

std::string checked_format(const OptionValues& options, const Log& log) {
  const auto& files = options.get<FileOptions>();
  if (files.output_format == "npy") {
    if (options.command().name != "embed") {
      reject("--output-format npy: only vectors make an array\nUse `lockstep embed`, or --output-format csv.");
    }
    if (options.get<InputOptions>().keep_columns) {
      reject(
          "--keep-columns: an array has no room for them\n"
          "Use --output-format csv, or leave them out: the array's rows are in the input's order.");
    }
    if (!files.output && isatty(STDOUT_FILENO) != 0)
      reject("--output-format npy: this is binary\nAdd --output FILE.npy.");
  }
  if (files.output_format) return *files.output_format;

  const std::string extension = fold_name(std::filesystem::path(files.output.value_or("")).extension().string());
  for (const std::string_view other : {"csv", "tsv", "npy", "xlsx", "xls", "parquet"}) {
    if (extension != fmt::format(".{}", other)) continue;
    const bool offered = other == "tsv" || (other == "npy" && options.command().name == "embed");
    log.warn("--output {}: the results are JSON Lines, whatever the file's name{}", *files.output,
             options.find("output-format") == nullptr
                 ? ""
                 : fmt::format("\nTo change that, add --output-format {}.", offered ? other : "csv"));
  }
  return "jsonl";
}

}  // namespace

AnswerOutput::AnswerOutput(const OptionValues& options, const Log& log)
    : format_name_(checked_format(options, log)), results_(options.get<FileOptions>()) {}

bool AnswerOutput::takes_lines(const OptionValues& options) {
  return options.get<FileOptions>().output_format.value_or("jsonl") == "jsonl" &&
         !options.get<InputOptions>().keep_columns;
}

void AnswerOutput::start(Json example) {
  if (format_name_ == "jsonl") {
    format_ = json_lines_format(std::move(example));
  } else if (format_name_ == "npy") {
    format_ = npy_format(example);
  } else {
    format_ = table_format(format_name_ == "csv" ? ',' : '\t', std::move(example));
  }
}

void AnswerOutput::write(std::span<const Answer> answers) {
  const std::string bytes = format_->append(answers);
  if (format_->final_header() && !results_.is_file()) {
    held_ += bytes;
  } else {
    results_.write(bytes);
  }
}

void AnswerOutput::finish() {
  if (format_) write({});  // Where there was no input, the header is still to come.
  if (const std::optional<std::string> header = format_ ? format_->final_header() : std::nullopt) {
    results_.is_file() ? results_.overwrite_start(*header) : results_.write(held_.replace(0, header->size(), *header));
  }
  results_.finish();
}

}  // namespace lockstep
