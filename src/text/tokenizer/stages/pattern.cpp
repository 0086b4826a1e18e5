#include "text/tokenizer/stages/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <unicode/uchar.h>

#include <array>
#include <cctype>

#include "text/tokenizer/unicode.h"

namespace lockstep {
namespace {

/// A step tries one item of an expression, or passes one byte.
constexpr int64_t kStepsPerByte = 256;

/// Rewrites an expression from Oniguruma's syntax, which Hugging Face's library uses, into PCRE2's.
class Translator {
 public:
  Translator(std::string_view expression, std::string_view where) : whole_(expression), rest_(whole_), where_(where) {}

  std::string run() {
    while (!rest_.empty()) {
      if (rest_[0] == '\\') {
        escape();
      } else if (classes_ > 0 || rest_[0] == '[') {
        within_class();
      } else {
        outside_class();
      }
    }
    return result_;
  }

 private:
  static constexpr std::string_view kWord = R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc})";

  std::string_view take(size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view take_braces() { return take(std::min(rest_.find('}'), rest_.size()) + 1); }

  [[noreturn]] void refuse(std::string_view part) const {
    reject("{}: {} is not supported in the pattern {}", where_, quote(mend_utf8(part)), quote(whole_));
  }

  void escape() {
    const std::string_view both = take(2);
    const char letter = both.back();
    if (letter == 's' || letter == 'S') {
      result_ += letter == 's' ? R"(\p{White_Space})" : R"(\P{White_Space})";
    } else if (letter == 'w' && classes_ > 0) {
      result_ += kWord;
    } else if ((letter == 'w' || letter == 'W') && classes_ == 0) {
      // Outside a class, Oniguruma counts Latin-1's superscripts and fractions too.
      result_ += fmt::format(R"([{}{}\xB2\xB3\xB9\xBC-\xBE])", letter == 'W' ? "^" : "", kWord);
    } else if (letter == 'p' || letter == 'P') {
      property(both);
    } else if (letter == 'u') {
      result_ += fmt::format("\\x{{{}}}", take(4));
    } else if (letter == 'x' && (rest_.starts_with('{') || (!rest_.empty() && rest_[0] < '8'))) {
      (result_ += both) += rest_[0] == '{' ? take_braces() : "";
    } else if (letter == 'v') {
      result_ += R"(\x0B)";
    } else if (std::isalnum(static_cast<unsigned char>(letter)) == 0 ||
               std::string_view("dDfnrtAzZ").find(letter) != std::string_view::npos) {
      result_ += both;
    } else {
      refuse(both);
    }
  }

  /// A general category, or a script. PCRE2 would take a script's bare name for its extensions.
  void property(std::string_view escape) {
    const std::string_view braces = take_braces();
    if (braces.size() < 3 || braces[0] != '{') refuse(escape);
    const std::string name(braces.substr(1, braces.size() - 2));
    const bool is_script = u_getPropertyValueEnum(UCHAR_SCRIPT, name.c_str()) != UCHAR_INVALID_CODE;
    if (!is_script && name.size() > 2) refuse(braces);
    result_ += fmt::format("{}{{{}{}}}", escape, is_script ? "sc:" : "", name);
  }

  /// A class within a class adds its members.
  void within_class() {
    for (const std::string_view part : {"&&", "[:", "[]", "[^]"}) {
      if (rest_.starts_with(part)) refuse(part);
    }
    if (classes_ > 0 && rest_.starts_with("[^")) refuse("[^");
    const char next = take(1)[0];
    const bool is_inner = (next == '[' && classes_++ > 0) || (next == ']' && --classes_ > 0);
    if (is_inner && rest_.starts_with('-')) result_ += '\\';
    if (!is_inner) result_ += next;
  }

  void outside_class() {
    if (rest_.starts_with("(?") || rest_.starts_with("(*")) {
      static constexpr auto kGroups =
          std::to_array<std::string_view>({"(?:", "(?=", "(?!", "(?<=", "(?<!", "(?>", "(?i:"});
      const auto opens = [&](std::string_view group) { return rest_.starts_with(group); };
      if (std::ranges::none_of(kGroups, opens) && !(result_.empty() && opens("(?i)"))) refuse(rest_.substr(0, 3));
    }
    if (rest_[0] != '{') return void(result_ += take(1));
    // There {n,m}+ repeats a repeat, and {n}? is optional. A long count would hide its steps from the budget.
    const std::string_view count = take_braces();
    const bool is_range = count.find(',') != std::string_view::npos;
    const bool is_plain = count.find_first_not_of("{0123456789,}") == std::string_view::npos &&
                          count.find_first_of(",}") <= std::string_view("{999").size();
    if (!is_plain || rest_.starts_with('+') || (!is_range && rest_.starts_with('?'))) refuse(count);
    result_ += count;
  }

  std::string_view whole_;
  std::string_view rest_;
  std::string_view where_;
  std::string result_;
  int classes_ = 0;  ///< How many are open.
};

/// PCRE2's own limit starts afresh at each place in the text, and does not count the length of a run.
struct Budget {
  int64_t steps = 0;
  int64_t position = 0;

  static int charge(pcre2_callout_block* block, void* data) {
    auto& budget = *static_cast<Budget*>(data);
    const auto now = static_cast<int64_t>(block->current_position);
    budget.steps -= 1 + std::abs(now - std::exchange(budget.position, now));
    return budget.steps < 0 ? PCRE2_ERROR_CALLOUT : 0;
  }
};

template <typename T>
using Pcre2Pointer = std::unique_ptr<T, void (*)(T*)>;

/// What one thread needs to match any expression.
struct Matcher {
  Pcre2Pointer<pcre2_match_data> data{pcre2_match_data_create(1, nullptr), pcre2_match_data_free};
  Pcre2Pointer<pcre2_match_context> context{pcre2_match_context_create(nullptr), pcre2_match_context_free};
  Pcre2Pointer<pcre2_jit_stack> stack{pcre2_jit_stack_create(1 << 15, 1 << 24, nullptr), pcre2_jit_stack_free};
  Budget budget;

  Matcher() {
    if (!data || !context) throw std::bad_alloc();
    pcre2_jit_stack_assign(context.get(), nullptr, stack.get());
    pcre2_set_match_limit(context.get(), UINT32_MAX);
    pcre2_set_callout(context.get(), Budget::charge, &budget);
  }
};

}  // namespace

struct Pattern::Compiled {
  Compiled(std::string given, std::string file, uint32_t flags) : expression(std::move(given)), where(std::move(file)) {
    const std::string translated = Translator(expression, where).run();
    int error = 0;
    size_t offset = 0;
    code.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(translated.data()), translated.size(),
                             flags | PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE, &error, &offset, nullptr));
    if (!code) {
      std::array<PCRE2_UCHAR, 256> reason{};
      pcre2_get_error_message(error, reason.data(), reason.size());
      reject("{}: the pattern {} is not valid: {}", where, quote(expression), reinterpret_cast<char*>(reason.data()));
    }
    pcre2_jit_compile(code.get(), PCRE2_JIT_COMPLETE);  // Where that fails, it is interpreted.
  }

  std::string expression;
  std::string where;
  Pcre2Pointer<pcre2_code> code{nullptr, pcre2_code_free};
};

Pattern Pattern::read(const Settings& component) {
  const Settings given = component.part("pattern");
  const std::string expression = given.text("Regex");
  if (expression.empty()) return literal(given.text("String"), given.where);
  Pattern pattern;
  pattern.compiled_ = std::make_shared<const Compiled>(expression, given.where, PCRE2_AUTO_CALLOUT);
  return pattern;
}

Pattern Pattern::literal(std::string text, const std::string& where) {
  if (text.empty()) reject("{}: a pattern is empty or missing: expected a String or a Regex", where);
  constexpr size_t kLongestLiteral = 1024;  // Each place in a text may be compared this far.
  if (text.size() > kLongestLiteral)
    reject("{}: the pattern {} is longer than the limit of {} bytes", where, quote(text), kLongestLiteral);
  Pattern pattern;
  pattern.literal_ = std::move(text);
  return pattern;
}

Pattern Pattern::built_in(const std::string& expression) {
  Pattern pattern;
  pattern.compiled_ = std::make_shared<const Compiled>(expression, "the tokenizer", 0);
  return pattern;
}

bool Pattern::may_match_nothing() const {
  uint32_t may = 0;
  if (compiled_) pcre2_pattern_info(compiled_->code.get(), PCRE2_INFO_MATCHEMPTY, &may);
  return may != 0;
}

void Pattern::find(std::string_view text, std::vector<ByteRange>& matches) const {
  matches.clear();
  if (!compiled_) {
    for (size_t at = 0; (at = text.find(literal_, at)) != std::string_view::npos; at += literal_.size())
      matches.push_back(ByteRange::of(at, at + literal_.size()));
    return;
  }
  thread_local Matcher matcher;
  matcher.budget = {kStepsPerByte * (std::ssize(text) + 16)};
  const size_t* found = pcre2_get_ovector_pointer(matcher.data.get());
  for (size_t at = 0; at < text.size();) {
    const int status = pcre2_match(compiled_->code.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), at,
                                   PCRE2_NO_UTF_CHECK, matcher.data.get(), matcher.context.get());
    if (status == PCRE2_ERROR_NOMATCH) return;
    if (status < 0) {
      reject("{}: the pattern {} takes too long on the text {}\nUse a tokenizer whose pattern backtracks less.",
             compiled_->where, quote(compiled_->expression), quote(text));
    }
    if (found[1] == at && !matches.empty() && matches.back().end == at) {
      at += character_size(text[at]);  // An empty match does not count where the last one ended.
    } else {
      matches.push_back(ByteRange::of(found[0], found[1]));
      at = found[1];
    }
  }
}

}  // namespace lockstep
