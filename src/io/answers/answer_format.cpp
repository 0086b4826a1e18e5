#include "io/answers/answer_format.h"

#include <limits>

#include "base/printable.h"

namespace lockstep {
namespace {

class JsonLinesFormat final : public AnswerFormat {
 public:
  explicit JsonLinesFormat(Json example) : taken_(std::move(example)) {}

  std::string append(std::span<const Answer> answers) override {
    std::string lines;
    for (const Answer& answer : answers) {
      for (const auto& [key, value] : answer.value.items()) taken_[key];
      const Json kept = renamed_apart(answer.kept, taken_);
      lines += '{';
      // Not through json_line, which would round the user's numbers.
      for (const auto& [key, value] : kept.items())
        lines += fmt::format("{}: {}, ", json_line(key), printable(value.dump()));
      if (answer.value.empty() && !kept.empty()) lines.resize(lines.size() - 2);
      lines += json_line(answer.value).substr(1) + '\n';
    }
    return lines;
  }

 private:
  Json taken_;  ///< Has every key of an answer so far.
};

class NpyFormat final : public AnswerFormat {
 public:
  explicit NpyFormat(const Json& example) : width_(example.contains("embedding") ? example["embedding"].size() : 0) {}

  std::string append(std::span<const Answer> answers) override {
    std::vector<float> values;
    for (const Answer& answer : answers) {
      const auto vector = answer.value.find("embedding");
      if (vector == answer.value.end()) {
        values.insert(values.end(), width_, std::numeric_limits<float>::quiet_NaN());
        continue;
      }
      if (!vector->empty() && vector->front().is_array()) {
        reject(
            "--output-format npy: an array needs one vector for each input, not each token\n"
            "Give another --pooling, or --output-format jsonl or csv.");
      }
      width_ = vector->size();
      for (const Json& value : *vector) values.push_back(value.get<float>());
    }
    rows_ += answers.size();
    std::string bytes = std::exchange(started_, true) ? "" : header();
    return bytes.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float));
  }

  std::optional<std::string> final_header() const override { return header(); }

 private:
  /// Version 1.0, padded to 128 bytes whatever the shape.
  std::string header() const {
    using namespace std::string_view_literals;
    const std::string fields =
        fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {}), }}", rows_, width_);
    return fmt::format("{}{:117}\n", "\x93NUMPY\x01\x00\x76\x00"sv, fields);
  }

  size_t width_;
  size_t rows_ = 0;
  bool started_ = false;
};

}  // namespace

std::unique_ptr<AnswerFormat> json_lines_format(Json example) {
  return std::make_unique<JsonLinesFormat>(std::move(example));
}

std::unique_ptr<AnswerFormat> npy_format(const Json& example) { return std::make_unique<NpyFormat>(example); }

Json renamed_apart(const Json& kept, const Json& taken) {
  Json renamed = Json::object();
  for (const auto& [key, value] : kept.items()) {
    std::string name = key;
    while (taken.contains(name) || renamed.contains(name) || (name != key && kept.contains(name)))
      name.insert(0, "input_");
    renamed[name] = value;
  }
  return renamed;
}

}  // namespace lockstep
