#pragma once

#include "data/tagged/tagged.h"
#include "support/files.h"
#include "support/memory_file.h"

namespace lockstep::tagged_test {

using Lines = std::vector<std::string>;

/// "word/tag word/tag", or "text [start,end,type]".
inline Lines shown(const std::vector<TaggedSentence>& sentences) {
  Lines lines;
  for (const TaggedSentence& sentence : sentences) {
    std::string line = sentence.text;
    for (size_t i = 0; i < sentence.words.size(); ++i) {
      line += (i == 0 ? "" : " ") + sentence.words[i] + "/" + (sentence.tags.empty() ? "" : sentence.tags[i].name());
    }
    for (const auto& [start, end, type] : sentence.entities) line += fmt::format(" [{},{},{}]", start, end, type);
    lines.push_back(line);
  }
  return lines;
}

inline std::vector<TaggedSentence> streamed(const std::filesystem::path& path, const InputOptions& options = {}) {
  TaggedStream stream(path, options);
  std::vector<TaggedSentence> sentences;
  for (auto some = stream.next(50); !some.empty(); some = stream.next(50)) {
    sentences.insert(sentences.end(), some.begin(), some.end());
  }
  return sentences;
}

inline Lines tagged(std::string_view bytes, const InputOptions& options = {}) {
  return shown(read_tagged(test::MemoryFile(bytes).path(), options).sentences);
}

inline Lines inputs(std::string_view bytes, const InputOptions& options = {}) {
  return shown(streamed(test::MemoryFile(bytes).path(), options));
}

inline std::string tagging_error(std::string_view bytes, const InputOptions& options = {}) {
  return test::input_error([&] { tagged(bytes, options); });
}

inline Accounting accounting_of(std::string_view bytes, const InputOptions& options = {}) {
  return read_tagged(test::MemoryFile(bytes).path(), options).accounting;
}

}  // namespace lockstep::tagged_test
