#include <algorithm>

#include "data/column_names.h"
#include "data/json_objects.h"
#include "data/table/column_choice.h"
#include "data/table/kept_columns.h"
#include "data/table/record_maker.h"
#include "data/table/record_source.h"

namespace lockstep {
namespace {

/// Keys beyond these are not considered for any role.
constexpr size_t kMostKeys = 256;

/// A value as a table would hold it.
std::string as_cell(const Json* value) {
  if (value == nullptr || value->is_null()) return "";
  return value->is_string() ? value->get<std::string>() : value->dump();
}

class JsonSource final : public RecordSource {
 public:
  JsonSource(Lookahead& lines, const RecordRequest& request) : lines_(lines), objects_(lines) {
    read_sample();
    std::vector<Row> rows;
    rows.reserve(sample_.size());
    for (const JsonObject& object : sample_) rows.push_back(as_row(object));
    kept_ = find_kept_columns(keys_, request.options.keep_columns, lines_.name());
    auto profiles = profile_columns(keys_, rows, request.options.multi_label);
    Columns columns = choose_columns(profiles, request, lines_.name());
    maker_.emplace(columns, request, rows, lines_.name());
    // With no model to fit, single texts and pairs may be mixed.
    pair_is_optional_ = request.shape == Shape::text && !request.trained && !request.options.text_column &&
                        (!columns.text_pair || fold_name(columns.text_pair->name) == "text_pair");

    columns.count = columns.text.number = 0;
    for (auto* column : {&columns.text_pair, &columns.label, &columns.target}) {
      if (*column) (*column)->number = 0;
    }
    layout_ = {
        .columns = columns,
        .several_labels = maker_->several_labels(),
        .description = fmt::format("{} ({}); {}", objects_.format(), lines_.description(), describe_columns(columns)),
        .kept = keys_of(kept_)};
  }

  const Layout& layout() const override { return layout_; }

  std::optional<Record> next(bool wait) override {
    const std::optional<JsonObject> object =
        taken_ < sample_.size() ? std::move(sample_[taken_++]) : objects_.next(wait);
    if (!object) return std::nullopt;
    const Columns& columns = maker_->columns();
    check_text(*object, columns.text.name);
    if (columns.text_pair && !pair_is_optional_) check_text(*object, columns.text_pair->name);
    if (columns.target) check_text(*object, columns.target->name);
    if (columns.label) check_label(*object, columns.label->name);
    Record record = maker_->make(as_row(*object));
    if (pair_is_optional_) record.text_pair = optional_pair(*object);
    for (const KeptColumn& column : kept_) {
      const Json* value = find_key(object->value, keys_[column.index]);
      record.kept[column.key] = value != nullptr ? *value : Json();
    }
    return record;
  }

 private:
  void read_sample() {
    const int64_t end = lines_.line_number() + static_cast<int64_t>(lines_.held().size());
    while (lines_.line_number() < end) {
      std::optional<JsonObject> object = objects_.next(sample_.empty());
      if (!object) break;
      for (const auto& item : object->value.items()) add_key(item.key());
      sample_.push_back(std::move(*object));
    }
    if (keys_.empty()) reject("{}: the JSON holds no examples\nWrite each as {{\"text\": ...}}.", lines_.name());
  }

  void add_key(const std::string& key) {
    if (keys_.size() == kMostKeys || std::ranges::count(keys_, key) > 0) return;
    if (std::ranges::count(keys_, fold_name(key), fold_name) == 0) keys_.push_back(key);
  }

  Row as_row(const JsonObject& object) const {
    Row row{.line = object.line};
    for (const std::string& key : keys_) row.cells.push_back(as_cell(find_key(object.value, key)));
    return row;
  }

  const Json& require(const JsonObject& object, const std::string& key) const {
    if (const Json* value = find_key(object.value, key)) return *value;
    reject("{}: the key {} is missing, though other lines have it\nAdd it, or remove this line.",
           lines_.where(object.line), quote(key));
  }

  void check_text(const JsonObject& object, const std::string& key) const {
    const Json& value = require(object, key);
    if (!value.is_structured()) return;
    reject("{}: {} holds {}, but a text was expected\nMake it a string, or choose another key with --text-column.",
           lines_.where(object.line), quote(key), quote(json_line(value)));
  }

  void check_label(const JsonObject& object, const std::string& key) const {
    const Json& value = require(object, key);
    const auto is_label = [](const Json& item) { return item.is_primitive() && !item.is_null(); };
    if (value.is_array() ? std::all_of(value.begin(), value.end(), is_label) : is_label(value)) return;
    reject("{}: {} holds {}, but a label was expected\nMake it a string, a number, true or false, or a list of those.",
           lines_.where(object.line), quote(key), quote(json_line(value)));
  }

  std::optional<std::string> optional_pair(const JsonObject& object) const {
    const Json* pair = find_key(object.value, "text_pair");
    if (pair == nullptr || pair->is_null()) return std::nullopt;
    check_text(object, "text_pair");
    return as_cell(pair);
  }

  Lookahead& lines_;
  JsonObjects objects_;
  std::vector<JsonObject> sample_;
  size_t taken_ = 0;
  std::vector<std::string> keys_;
  std::optional<RecordMaker> maker_;
  bool pair_is_optional_ = false;
  std::vector<KeptColumn> kept_;
  Layout layout_;
};

}  // namespace

std::unique_ptr<RecordSource> open_json(Lookahead& lines, const RecordRequest& request) {
  if (!request.options.input_format && !holds_json_objects(lines)) return nullptr;
  return std::make_unique<JsonSource>(lines, request);
}

}  // namespace lockstep
