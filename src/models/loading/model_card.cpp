#include "models/loading/model_card.h"

#include <array>

namespace lockstep {
namespace {

Json column_json(const std::optional<Column>& column) {
  return column ? Json{{"name", column->name}, {"number", column->number}} : Json();
}

Column as_column(const Json& column, const std::string& where) {
  return {json_field<std::string>(column, "name", "", where), json_field(column, "number", 0, where)};
}

std::optional<Column> read_column(const Json& columns, const std::string& role, const std::string& where) {
  const Json column = json_field(columns, role, Json(), where);
  return column.is_null() ? std::nullopt : std::optional(as_column(column, where));
}

constexpr auto kRememberedFlags = std::to_array<std::pair<const char*, std::optional<std::string> Columns::*>>(
    {{"delimiter", &Columns::delimiter},
     {"encoding", &Columns::encoding},
     {"labels", &Columns::labels},
     {"missing_labels", &Columns::missing_labels}});

}  // namespace

void check_format_version(const Json& file, int newest, const std::string& where) {
  const int version = json_field(file, "format_version", 0, where);
  if (version < 1) reject("{}: there is no format_version, so Lockstep did not write this", where);
  if (version > newest) {
    reject("{}: the format is version {}, and this release reads up to {}\nUse a later release of Lockstep.", where,
           version, newest);
  }
}

std::optional<ModelCard> ModelCard::load(ModelSource& source) {
  const auto path = source.find(std::string(kFile));
  return path ? std::optional(read(*path)) : std::nullopt;
}

ModelCard ModelCard::read(const std::filesystem::path& path) {
  const Json file = read_json(path);
  const std::string where = path.string();
  check_format_version(file, kFormatVersion, where);
  ModelCard card;
  card.task = json_field(file, "task", card.task, where);
  card.labels = json_field(file, "labels", card.labels, where);
  card.options = json_field(file, "options", card.options, where);
  card.files = json_field(file, "files", card.files, where);
  card.trained_in_int16 = json_field(file, "trained_in_int16", false, where);
  if (file.contains("checksums"))
    card.checksums = json_field(file, "checksums", std::map<std::string, FileChecksum>(), where);
  const Json columns = json_field(file, "columns", Json(), where);
  if (const std::optional<Column> text = read_column(columns, "text", where)) {
    card.columns = Columns{.text = *text,
                           .text_pair = read_column(columns, "text_pair", where),
                           .label = read_column(columns, "label", where),
                           .target = read_column(columns, "target", where),
                           .count = json_field(columns, "count", 0, where)};
    for (const auto& [key, field] : kRememberedFlags) {
      if (columns.contains(key)) *card.columns.*field = json_field<std::string>(columns, key, "", where);
    }
    for (const Json& column : json_field(columns, "indicators", Json::array(), where))
      card.columns->indicators.push_back(as_column(column, where));
    card.columns->label_separator = json_field<std::string>(columns, "label_separator", ",", where)[0];
    card.columns->text_named = json_field(columns, "text_named", false, where);
  }
  return card;
}

void ModelCard::write(const std::filesystem::path& folder) const {
  Json file = {{"format_version", kFormatVersion}, {"task", task}, {"labels", labels}, {"options", options}};
  if (columns) {
    file["columns"] = {{"text", column_json(columns->text)},
                       {"text_pair", column_json(columns->text_pair)},
                       {"label", column_json(columns->label)},
                       {"target", column_json(columns->target)},
                       {"count", columns->count},
                       {"text_named", columns->text_named}};
    for (const auto& [key, field] : kRememberedFlags) {
      if (*columns.*field) file["columns"][key] = *(*columns.*field);
    }
    for (const Column& column : columns->indicators) file["columns"]["indicators"].push_back(column_json(column));
    if (columns->label_separator != ',') file["columns"]["label_separator"] = std::string(1, columns->label_separator);
  }
  if (trained_in_int16) file["trained_in_int16"] = true;
  file["files"] = files;
  if (checksums) file["checksums"] = *checksums;
  write_json(folder / kFile, file);
}

std::vector<Given> ModelCard::defaults() const {
  std::vector<Given> given;
  given.reserve(options.size());
  for (const auto& [name, value] : options) given.push_back({name, {value}, std::string(kFile)});
  return given;
}

}  // namespace lockstep
