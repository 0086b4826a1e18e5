// A folder for each class and a file for each text, as the IMDb reviews and 20 Newsgroups come.
#include <algorithm>
#include <array>

#include "data/cells.h"
#include "data/column_names.h"
#include "data/table/record_maker.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

constexpr auto kTableExtensions =
    std::to_array<std::string_view>({".csv", ".tsv", ".json", ".jsonl", ".xlsx", ".parquet"});

/// In the order of their names, so that a run does not depend on the file system. Hidden ones are passed over.
std::vector<fs::path> entries_of(const fs::path& folder) {
  std::error_code error;
  std::vector<fs::path> paths;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    const std::string name = entry->path().filename().string();
    if (!name.starts_with('.') && name != "__MACOSX" && name != "Thumbs.db" && name != "desktop.ini") {
      paths.push_back(entry->path());
    }
  }
  if (error) reject("{}: cannot list the folder: {}", folder.string(), error.message());
  std::ranges::sort(paths);
  return paths;
}

void require_text_file(const fs::path& path, const fs::path& root) {
  if (fs::is_directory(path)) {
    reject(
        "{}: found a folder, but expected a file for each text\nGive the folder whose folders are the classes, such as "
        "{}.",
        path.string(), path.parent_path().string());
  }
  if (!fs::is_regular_file(path))
    reject("{}: this is not an ordinary file\nMove it out of {}.", path.string(), root.string());
  if (std::ranges::count(kTableExtensions, fold_name(path.extension().string())) > 0) {
    reject("{}: in a folder of classes each file is one text, and this looks like a table\nGive the file itself.",
           path.string());
  }
  if (find_invalid_utf8(path.lexically_relative(root).string()) != std::string::npos) {
    reject("{}: a name in this folder is not UTF-8\nRename it.", root.string());
  }
}

class ClassFolders final : public RecordSource {
 public:
  ClassFolders(const fs::path& root, RecordRequest request) : root_(root), request_(std::move(request)) {
    int64_t classes = 0;
    std::vector<std::string> loose;
    for (const fs::path& folder : entries_of(root)) {
      if (!fs::is_directory(folder)) {
        loose.push_back(quote(folder.filename().string()));
        continue;
      }
      ++classes;
      for (const fs::path& path : entries_of(folder)) require_text_file(files_.emplace_back(path), root);
    }
    if (files_.empty() || request_.shape == Shape::translated || request_.needs_pair()) {
      reject(
          "{}: this is a folder, not a file\nGive a file in it. Only single texts to classify can come as a folder for "
          "each class.",
          root.string());
    }
    layout_ = {.columns = {.text = {"text", 1}, .count = 2},
               .description = fmt::format("a folder for each of {}, and a file for each text",
                                          count_of(classes, "class", "classes"))};
    for (std::string& name : loose) layout_.accounting.unused(std::move(name));
    if (request_.shape == Shape::labelled) layout_.columns.label = {"label", 2};
    if (request_.shape == Shape::labelled && std::ssize(files_) <= classes) {
      layout_.accounting.warn(
          "each class has one file, and a whole file is one text\nIf each line is a text, put the lines in a table "
          "with their labels.");
    }
    request_.options.single_label = !request_.options.multi_label;
    const std::vector<std::string> names{"text", "label", "file"};
    maker_.emplace(layout_, find_kept_columns(names, request_.options.keep_columns, root.string()), request_,
                   std::span<const Row>(), root.string());
  }

  const Layout& layout() const override { return layout_; }

  std::optional<Record> next(bool /*wait*/) override {
    while (taken_ < files_.size()) {
      const fs::path& path = files_[taken_++];
      std::string text = read_text(path);
      if (text.empty() && request_.shape != Shape::text) {
        layout_.accounting.leave_out("from an empty file");
        continue;
      }
      Row row{
          .cells = {std::move(text), path.parent_path().filename().string(), path.lexically_relative(root_).string()},
          .line = static_cast<int64_t>(taken_)};
      if (auto record = maker_->make(std::move(row))) return record;
    }
    return std::nullopt;
  }

 private:
  std::string read_text(const fs::path& path) const {
    LineReader lines(path, Detect::from_whole_file,
                     {.encoding = request_.options.encoding,
                      .usual_encoding = request_.trained ? request_.trained->encoding : std::nullopt});
    std::string text;
    while (const auto line = lines.next()) {
      text.append(*line).push_back('\n');
      if (text.size() > kLongestLine)
        reject("{}: a text may have {} MiB at the most", path.string(), kLongestLine >> 20);
    }
    return std::string(trim_cell(text));
  }

  fs::path root_;
  RecordRequest request_;
  std::vector<fs::path> files_;
  size_t taken_ = 0;
  Layout layout_;
  std::optional<RecordMaker> maker_;
};

}  // namespace

std::unique_ptr<RecordSource> open_class_folders(const fs::path& folder, const RecordRequest& request) {
  return std::make_unique<ClassFolders>(folder, request);
}

}  // namespace lockstep
