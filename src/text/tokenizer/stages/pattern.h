#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer/settings.h"
#include "text/tokenizer/stages/aligned_text.h"

namespace lockstep {

/// A string or a regular expression to find in valid UTF-8. Safe to use from several threads.
class Pattern {
 public:
  /// The "pattern" of a component: {"String": ...}, or {"Regex": ...} in Oniguruma's syntax. Throws an InputError for
  /// syntax that PCRE2 would read in another way.
  static Pattern read(const Settings& component);
  static Pattern literal(std::string text, const std::string& where);
  /// An expression of our own, which is known to take linear time.
  static Pattern built_in(const std::string& expression);

  /// Sets `matches` to those in `text`, leftmost first. Throws an InputError once a file's expression has taken more
  /// than a fixed number of steps a byte.
  void find(std::string_view text, std::vector<ByteRange>& matches) const;
  bool may_match_nothing() const;

 private:
  struct Compiled;

  std::string literal_;
  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace lockstep
