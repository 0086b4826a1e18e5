#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"
#include "base/numbers.h"
#include "io/json.h"
#include "io/tabular/duckdb.h"
#include "io/tabular/tabular_file.h"

namespace lockstep {
namespace {

/// DuckDB writes NaN and Infinity as Python does, which is not JSON.
void replace_non_finite(std::string& line) {
  if (line.find("NaN") == std::string::npos && line.find("Infinity") == std::string::npos) return;
  std::string sound;
  bool in_string = false;
  for (size_t i = 0; i < line.size(); ++i) {
    if (!in_string && (line[i] == 'N' || line[i] == 'I' || line.compare(i, 2, "-I") == 0)) {
      sound += "null";
      i = line.find_first_of(",]}", i) - 1;
      continue;
    }
    if (line[i] == '"') in_string = !in_string;
    if (line[i] == '\\') sound += line[i++];
    sound += line[i];
  }
  line = std::move(sound);
}

/// `feature` describes `value` as the `datasets` library does: a ClassLabel, a list of a feature, or features by key.
void name_classes(Json& value, const Json& feature) {
  if (feature.is_array() && !feature.empty()) return name_classes(value, feature.front());
  if (!feature.is_object()) return;
  if (feature.contains("_type") && feature.contains("feature")) return name_classes(value, feature["feature"]);
  if (value.is_array()) {
    for (Json& element : value) name_classes(element, feature);
  } else if (value.is_object()) {
    for (const auto& [key, member] : value.items()) {
      if (feature.contains(key)) name_classes(member, feature[key]);
    }
  } else if (value.is_number_unsigned() && feature.contains("names") && feature["names"].is_array()) {
    if (const auto number = value.get<size_t>(); number < feature["names"].size()) value = feature["names"][number];
  }
}

class ParquetLines final : public TabularFile {
 public:
  ParquetLines(Descriptor file, std::string name)
      : name_(std::move(name)),
        file_(std::move(file)),
        path_(fmt::format("/proc/self/fd/{}", file_.get())),
        limit_((int64_t{128} << 20) + (2000 * static_cast<int64_t>(std::filesystem::file_size(path_)))),
        database_([this](std::string_view message) { reject_unreadable(message); }) {
    row_count_ = number("SELECT num_rows::VARCHAR FROM parquet_file_metadata('{}')");
    const int64_t unpacked =
        number("SELECT coalesce(sum(total_uncompressed_size), 0)::VARCHAR FROM parquet_metadata('{}')");
    const int64_t values = number("SELECT coalesce(sum(num_values), 0)::VARCHAR FROM parquet_metadata('{}')");
    if (std::max(unpacked, values) > limit_ || row_count_ > limit_ / 8) reject_size();
    // Every row may repeat one long text, which is stored once; and DuckDB unpacks 2,048 rows at a time.
    if (unpacked / 20 > static_cast<int64_t>(std::filesystem::file_size(path_))) {
      for (const std::string& column : columns_of("VARCHAR")) {
        if (number("SELECT coalesce(sum(strlen({1})), 0)::VARCHAR FROM read_parquet('{0}')", column) > limit_)
          reject_size();
      }
    }

    ask("SELECT decode(value) FROM parquet_kv_metadata('{}') WHERE key = 'huggingface' AND value NOT NULL");
    if (const auto text = database_.next(); text && text->find("ClassLabel") != std::string_view::npos) {
      const Json metadata = parse_json(*text, name_ + ": Hugging Face's metadata");
      const Json::json_pointer features("/info/features");
      if (metadata.contains(features)) features_ = metadata[features];
    }
    // Older writers, such as Hive, do not mark a column of text as text.
    std::vector<std::string> decoded;
    for (const std::string& column : columns_of("BLOB"))
      decoded.push_back(fmt::format("try(decode({0})) AS {0}", column));
    database_.query(
        fmt::format("SELECT to_json(struct_pack(*COLUMNS(*)))::VARCHAR FROM (SELECT * {} FROM read_parquet('{}'))",
                    decoded.empty() ? "" : fmt::format("REPLACE ({})", fmt::join(decoded, ", ")), path_));
  }

  std::optional<std::string_view> next() override {
    const auto row = database_.next();
    if (!row) return std::nullopt;
    bytes_ += std::ssize(*row);
    if (bytes_ > limit_) reject_size();
    line_ = *row;
    replace_non_finite(line_);
    if (!features_.is_null()) {
      Json object = parse_json(line_, name_);
      name_classes(object, features_);
      line_ = object.dump();
    }
    return line_;
  }

  int64_t row_count() const override { return row_count_; }
  bool is_sheet() const override { return false; }
  std::string description() const override {
    return features_.is_null() ? "Parquet" : "Parquet, with its classes' names";
  }

 private:
  /// The first blank in `sql` is for the path.
  void ask(std::string_view sql, std::string_view second = "") {
    database_.query(fmt::format(fmt::runtime(sql), path_, second));
  }

  /// Quoted for SQL.
  std::vector<std::string> columns_of(std::string_view type) {
    ask(R"(SELECT '"' || replace(column_name, '"', '""') || '"' FROM (DESCRIBE FROM read_parquet('{}'))
           WHERE column_type = '{}')",
        type);
    std::vector<std::string> columns;
    while (const auto column = database_.next()) columns.emplace_back(*column);
    return columns;
  }

  int64_t number(std::string_view sql, std::string_view second = "") {
    ask(sql, second);
    return parse_integer(database_.next().value_or("0")).value_or(std::numeric_limits<int64_t>::max());
  }

  [[noreturn]] void reject_unreadable(std::string_view message) const {
    std::string reason(message.substr(0, std::min<size_t>(message.find('\n'), 200)));
    if (const size_t at = reason.find(path_); at != std::string::npos) reason.replace(at, path_.size(), name_);
    reject("{}: this Parquet file is damaged, or can't be read: {}\nCopy or download it again.", name_, reason);
  }

  [[noreturn]] void reject_size() const {
    reject("{}: it unpacks to more than {} MiB, the limit for a Parquet file of its size\nSave it as JSON Lines.",
           name_, limit_ >> 20);
  }

  std::string name_;
  Descriptor file_;
  std::string path_;  ///< Not the user's, in which DuckDB would find patterns and addresses.
  int64_t limit_;     ///< On the bytes of all the lines.
  DuckDb database_;
  Json features_;
  int64_t row_count_ = 0;
  int64_t bytes_ = 0;
  std::string line_;
};

}  // namespace

std::unique_ptr<TabularFile> open_parquet(Descriptor file, const std::string& name) {
  return std::make_unique<ParquetLines>(std::move(file), name);
}

}  // namespace lockstep
