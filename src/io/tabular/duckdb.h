#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace lockstep {

/// An empty DuckDB database in memory, on one thread, which never fetches an extension or writes a file. The library is
/// loaded by the first of these, since it is 60 MB and takes a tenth of a second.
class DuckDb {
 public:
  /// `reject` is given DuckDB's message when a query fails, and must throw.
  explicit DuckDb(std::function<void(std::string_view)> reject);
  ~DuckDb();

  /// Starts a query of one column of text that is never null, and drops what is left of the one before.
  void query(const std::string& sql);
  /// The next value, valid until the next call; nothing at the end.
  std::optional<std::string_view> next();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace lockstep
