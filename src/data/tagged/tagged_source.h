#pragma once

#include <memory>
#include <optional>

#include "data/lookahead.h"
#include "data/tagged/tagged.h"

namespace lockstep {

enum class Annotations { required, ignored };

/// The sentences of a file in one format.
class TaggedSource {
 public:
  virtual ~TaggedSource() = default;

  virtual std::string description() const = 0;
  /// How many columns a file of CoNLL has; 0 for the other formats.
  virtual int width() const { return 0; }
  /// Nothing at the end; without `wait`, also when a pipe has no more for now.
  virtual std::optional<TaggedSentence> next(bool wait) = 0;
};

/// Whether the lines that `lines` holds are CoNLL, with tags or without, rather than plain text or a table.
bool holds_conll(const Lookahead& lines);

// `lines` must outlive the source.
std::unique_ptr<TaggedSource> open_conll(Lookahead& lines, const InputOptions& options, Annotations annotations,
                                         const std::optional<Columns>& trained);
std::unique_ptr<TaggedSource> open_tagged_json(Lookahead& lines, const InputOptions& options, Annotations annotations,
                                               const std::optional<Columns>& trained);

}  // namespace lockstep
