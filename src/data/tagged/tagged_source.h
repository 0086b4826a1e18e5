#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "data/lookahead.h"
#include "data/tagged/offsets.h"

namespace lockstep {

/// What a caller of `read_tagged` or TaggedStream asked for.
struct TaggedRequest {
  InputOptions options;
  bool annotated = false;  ///< Whether tags or spans are required, or else ignored.
  std::optional<Columns> trained;
};

/// The sentences of a file in one form.
class TaggedSource {
 public:
  virtual ~TaggedSource() = default;

  /// As far as the sentences so far show. Its `columns` hold only what a later file should follow: the number of
  /// columns, and the column of tags where several had some.
  virtual Layout layout() const = 0;
  /// Nothing at the end; without `wait`, also when a pipe has no more for now.
  virtual std::optional<GivenSentence> next(bool wait) = 0;
};

// Each gives null unless the lines that `lines` holds are in its form. `lines` must outlive the source.

/// JSON: a sentence an object, an annotation tool's export, or a word an object.
std::unique_ptr<TaggedSource> open_tagged_json(Lookahead& lines, const TaggedRequest& request);
/// spaCy's training data as Python writes it: `[("Ada sang", {"entities": [(0, 3, "PER")]})]`.
std::unique_ptr<TaggedSource> open_python_pairs(Lookahead& lines, const TaggedRequest& request);
/// CSV with a word a row; or CSV or TSV with a sentence a row, and lists in its cells.
std::unique_ptr<TaggedSource> open_tagged_table(Lookahead& lines, const TaggedRequest& request);
/// A word a line, in columns that tabs or spaces part. Never null where annotations are required.
std::unique_ptr<TaggedSource> open_conll(Lookahead& lines, const TaggedRequest& request);

/// BRAT's standoff files: a folder of them, or either file of one pair. Null for any other path.
std::unique_ptr<TaggedSource> open_brat(const std::filesystem::path& path, const TaggedRequest& request);
/// Never returns a source: it throws an InputError for BRAT's annotations that came without their text.
std::unique_ptr<TaggedSource> refuse_lone_standoff(Lookahead& lines, const TaggedRequest& request);

}  // namespace lockstep
