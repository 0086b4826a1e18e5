#include "report/html/review_sections.h"

#include <algorithm>
#include <tuple>

#include "base/numbers.h"
#include "base/statistics.h"
#include "report/html/confusion_matrix.h"
#include "report/html/html.h"

namespace lockstep {
namespace {

using Kind = Review::Kind;

constexpr size_t kMostAtAGlance = 10;  ///< Classes.

struct ClassResult {
  std::string name;
  Matches matches;

  double errors() const { return matches.actual + matches.predicted - (2 * matches.both); }
};

/// Numbers come in their own order, so that 10 follows 9.
bool precedes(const ClassResult& a, const ClassResult& b) {
  const std::optional<double> first = parse_number(a.name);
  const std::optional<double> second = parse_number(b.name);
  return std::tuple(!first, first, std::string_view(a.name)) < std::tuple(!second, second, std::string_view(b.name));
}

std::vector<ClassResult> results_by_class(const Review::Confusion& confusion) {
  std::map<std::string, Matches> matches;
  for (const auto& [names, count] : confusion) {
    matches[names.first].actual += static_cast<double>(count);
    matches[names.second].predicted += static_cast<double>(count);
    if (names.first == names.second) matches[names.first].both += static_cast<double>(count);
  }
  matches.erase("");
  std::vector<ClassResult> results;
  results.reserve(matches.size());
  for (const auto& [name, counts] : matches) results.push_back({name, counts});
  std::ranges::sort(results, precedes);
  return results;
}

/// Keeps the `most` with the most errors, and returns a note if that leaves any out.
std::string keep_worst(std::vector<ClassResult>& results, size_t most) {
  if (results.size() <= most) return "";
  const std::string note =
      fmt::format("<p>These are the {} of {} with the most errors.</p>\n", most, grouped(std::ssize(results)));
  std::ranges::stable_sort(results, std::greater(), &ClassResult::errors);
  results.resize(most);
  std::ranges::sort(results, precedes);
  return note;
}

std::string class_section(std::vector<ClassResult> results, Kind kind) {
  constexpr size_t kMostRows = 500;
  std::string note = keep_worst(results, kMostRows);
  if (results.size() > kMostAtAGlance) {
    std::ranges::stable_sort(results, {}, [](const ClassResult& result) { return scores_of(result.matches).f1; });
    note += fmt::format("<p>{} rows, the lowest F1 first.</p>\n", results.size());
  }
  std::string rows;
  for (const auto& [name, matches] : results) {
    const Scores scores = scores_of(matches);
    rows += fmt::format(
        R"(<tr><td class="text">{}<td>{}<td>{}<td>{:.3f}<td>{:.3f}<td>{:.3f}<td class="bar"><i style="width:{:.0f}%"></i>)"
        "\n",
        escape_html(name), grouped(static_cast<int64_t>(matches.actual)),
        grouped(static_cast<int64_t>(matches.predicted)), scores.precision, scores.recall, scores.f1, scores.f1 * 100);
  }
  return fmt::format(
      "<h2>Results by {0}</h2>\n{1}<div class=\"long\"><table id=\"classes\"><tr><th class=\"text\">{0}<th>expected"
      "<th>predicted<th>precision<th>recall<th>F1<th>\n{2}</table></div>\n",
      kind == Kind::entities ? "entity type"
      : kind == Kind::labels ? "label"
                             : "class",
      note, rows);
}

/// What a large matrix makes hard to pick out.
std::string commonest_confusions(const Review::Confusion& confusion) {
  constexpr size_t kMostRows = 10;
  std::vector<std::pair<Review::Confusion::key_type, int64_t>> cells(confusion.begin(), confusion.end());
  std::erase_if(cells, [](const auto& cell) { return cell.first.first == cell.first.second; });
  if (cells.empty()) return "";
  std::ranges::stable_sort(cells, std::greater(), [](const auto& cell) { return cell.second; });
  cells.resize(std::min(cells.size(), kMostRows));
  std::string html =
      "<h2>Commonest confusions</h2>\n<table id=\"confusions\"><tr><th class=\"text\">expected"
      "<th class=\"text\">predicted<th>times\n";
  for (const auto& [names, count] : cells) {
    html += fmt::format("<tr><td class=\"text\">{}<td class=\"text\">{}<td>{}\n", class_html(names.first),
                        class_html(names.second), grouped(count));
  }
  return html + "</table>\n";
}

std::string confusion_section(std::vector<ClassResult> results, const Review& review) {
  constexpr size_t kMostNames = 100;
  std::string html = "<h2>Confusion matrix</h2>\n" + keep_worst(results, kMostNames);
  std::vector<std::string> names(results.size());
  std::ranges::transform(results, names.begin(), &ClassResult::name);
  if (review.kind() == Kind::entities) {
    names.emplace_back();
    html += "<p>Entities meet in a cell only where their spans are the same. The others count against (none).</p>\n";
  }
  html += draw_confusion(review.confusion(), names);
  return names.size() > kMostAtAGlance ? html + commonest_confusions(review.confusion()) : html;
}

std::string mistake_section(const Review& review) {
  const Kind kind = review.kind();
  const auto [title, measure] = kind == Kind::values  ? std::pair("Largest errors", "error")
                                : kind == Kind::texts ? std::pair("Texts furthest from their targets", "ROUGE-L")
                                                      : std::pair("Most confident mistakes", "confidence");
  if (review.mistakes().empty()) return fmt::format("<h2>{}</h2>\n<p>The model made no mistake.</p>\n", title);
  const bool differences = kind == Kind::entities || kind == Kind::labels;
  std::string html = fmt::format(
      "<h2>{}</h2>\n<table id=\"mistakes\"><tr><th class=\"text\">example<th class=\"text\">{}<th class=\"text\">{}"
      "<th>{}\n",
      title, differences ? "missed" : "expected", differences ? "wrongly found" : "predicted", measure);
  for (const auto& [gravity, example, expected, predicted] : review.mistakes()) {
    html += fmt::format(
        "<tr><td class=\"text\"><bdi>{}</bdi><small>{}</small><td class=\"text\">{}<td class=\"text\">{}<td>{}\n",
        escape_html(example.text), escape_html(example.where), escape_html(expected), escape_html(predicted),
        kind == Kind::values ? fmt::format("{}", gravity)
                             : fmt::format("{:.3f}", kind == Kind::texts ? 1 - gravity : gravity));
  }
  return html + "</table>\n";
}

}  // namespace

std::string review_sections(const Review& review) {
  if (review.kind() == Kind::none) return "";
  const std::vector<ClassResult> results = results_by_class(review.confusion());
  std::string html;
  if (!results.empty()) html += class_section(results, review.kind());
  // Several labels an example are each right or wrong alone, so none is taken for another.
  if (!results.empty() && review.kind() != Kind::labels) html += confusion_section(results, review);
  return html + mistake_section(review);
}

}  // namespace lockstep
