#include "data/table/record_maker.h"

#include "base/error.h"
#include "data/cells.h"

namespace lockstep {

RecordMaker::RecordMaker(Layout& layout, std::vector<KeptColumn> kept, const RecordRequest& request,
                         std::span<const Row> sample, std::string file, char delimiter)
    : columns_(layout.columns),
      accounting_(layout.accounting),
      kept_(std::move(kept)),
      file_(std::move(file)),
      shape_(request.shape) {
  layout.kept = keys_of(kept_);
  if (columns_.label) labels_.emplace(layout, request, sample, file_, delimiter);
}

std::optional<Record> RecordMaker::make(Row row) {
  Record record{.line = row.line};
  if (labels_) {
    std::optional<std::vector<std::string>> labels = labels_->read(row);
    if (!labels) {
      accounting_.leave_out("with no label");
      return std::nullopt;
    }
    record.labels = std::move(*labels);
  }
  for (const KeptColumn& column : kept_) record.kept[column.key] = row.cells[column.index];
  constexpr std::string_view kUseOne = "or use one text alone by naming it with --text-column";
  record.text = take_text(row, columns_.text, "text",
                          columns_.text_pair ? kUseOne : "name another column with --text-column, or remove this row");
  if (columns_.text_pair) record.text_pair = take_text(row, *columns_.text_pair, "second text", kUseOne);
  if (columns_.target) {
    record.target =
        take_text(row, *columns_.target, "target", "name another column with --target-column, or remove this row");
  }
  return record;
}

std::string RecordMaker::take_text(Row& row, const Column& column, std::string_view what,
                                   std::string_view advice) const {
  std::string& cell = row.cells[column.number - 1];
  if (shape_ != Shape::text && is_blank(cell)) {
    reject("{}:{}: the {} ({}) is empty\nFill it in, {}.", file_, row.line, what,
           column_title(column.name, column.number), advice);
  }
  return std::move(cell);
}

}  // namespace lockstep
