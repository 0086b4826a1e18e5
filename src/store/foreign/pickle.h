#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "store/foreign/byte_reader.h"

namespace lockstep {

/// A value in a pickle. What Python would import or call is only described.
struct PickleValue {
  enum class Kind {
    other,       ///< None, a float, or an integer beyond 64 bits.
    integer,     ///< Booleans too.
    text,        ///< Bytes too.
    sequence,    ///< A tuple or a list of `items`.
    dictionary,  ///< `items` are keys and values in turn. An OrderedDict is one.
    global,      ///< `text` is its dotted name.
    call,        ///< `items` are what is called, and the sequence of its arguments.
    persistent,  ///< A reference to something outside the pickle. The one item is its id.
  };

  Kind kind = Kind::other;
  int64_t integer = 0;
  std::string text;
  std::vector<const PickleValue*> items;  ///< They may repeat, and form cycles.
};

/// A pickle of protocol 2 to 5, read as data: nothing is imported or called. Memory grows in proportion to its bytes.
class Pickle {
 public:
  using Allowed = std::function<bool(std::string_view global)>;

  /// Reads up to the pickle's end, and leaves `reader` there. Throws an InputError if it is damaged, or names a global
  /// that is not `allowed`.
  Pickle(ByteReader& reader, const Allowed& allowed);
  Pickle(const Pickle&) = delete;
  Pickle& operator=(const Pickle&) = delete;

  const PickleValue& root() const { return *root_; }

 private:
  std::deque<PickleValue> values_;
  const PickleValue* root_;
};

}  // namespace lockstep
