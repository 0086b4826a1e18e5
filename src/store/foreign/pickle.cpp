// A pickle is a program for a stack machine. The opcodes' names are those of Python's pickletools.
#include "store/foreign/pickle.h"

#include <map>

#include "base/error.h"

namespace lockstep {
namespace {

using PickleKind = PickleValue::Kind;

class PickleMachine {
 public:
  PickleMachine(ByteReader& reader, const Pickle::Allowed& allowed, std::deque<PickleValue>& values)
      : reader_(reader), allowed_(allowed), values_(values) {}

  const PickleValue* run() {
    for (char code = reader_.fixed<char>(); code != '.'; code = reader_.fixed<char>()) {
      if (push_scalar(code) || build_container(code) || use_memo(code) || describe_object(code)) continue;
      reject("{}: the pickle has the instruction 0x{:02x}, which no file of tensors needs\n{}", reader_.where(),
             static_cast<uint8_t>(code), kAdvice);
    }
    return pop();
  }

 private:
  static constexpr std::string_view kAdvice =
      "Nothing in it was run. If you trust the file, save the model's state_dict() alone, or use save_pretrained.";
  static constexpr size_t kLongestName = 256;

  // Each of these four returns whether the instruction is one of its own.
  // clang-format off
  bool push_scalar(char code) {
    switch (code) {
      case '\x80': reader_.take(1); break;                           // PROTO
      case '\x95': reader_.take(8); break;                           // FRAME
      case 'N': push({}); break;                                     // NONE
      case 'G': reader_.take(8); push({}); break;                    // BINFLOAT
      case '\x88': push_integer(1); break;                           // NEWTRUE
      case '\x89': push_integer(0); break;                           // NEWFALSE
      case 'K': push_integer(reader_.fixed<uint8_t>()); break;       // BININT1
      case 'M': push_integer(reader_.fixed<uint16_t>()); break;      // BININT2
      case 'J': push_integer(reader_.fixed<int32_t>()); break;       // BININT
      case '\x8a': push_long(reader_.fixed<uint8_t>()); break;       // LONG1
      case 'U': case 'C': case '\x8c':                               // SHORT_BINSTRING, _BINBYTES, _BINUNICODE
        push_text(reader_.fixed<uint8_t>()); break;
      case 'T': case 'B': case 'X':                                  // BINSTRING, BINBYTES, BINUNICODE
        push_text(reader_.fixed<uint32_t>()); break;
      default: return false;
    }
    return true;
  }

  bool build_container(char code) {
    switch (code) {
      case '(': marks_.push_back(stack_.size()); break;              // MARK
      case ')': case ']': wrap(PickleKind::sequence, 0); break;      // EMPTY_TUPLE, EMPTY_LIST
      case '\x85': wrap(PickleKind::sequence, 1); break;             // TUPLE1
      case '\x86': wrap(PickleKind::sequence, 2); break;             // TUPLE2
      case '\x87': wrap(PickleKind::sequence, 3); break;             // TUPLE3
      case 't': wrap(PickleKind::sequence, since_mark()); break;     // TUPLE
      case '}': wrap(PickleKind::dictionary, 0); break;              // EMPTY_DICT
      case 'a': extend(PickleKind::sequence, 1); break;              // APPEND
      case 'e': extend(PickleKind::sequence, since_mark()); break;   // APPENDS
      case 's': extend(PickleKind::dictionary, 2); break;            // SETITEM
      case 'u': extend(PickleKind::dictionary, since_mark()); break; // SETITEMS
      default: return false;
    }
    return true;
  }

  bool use_memo(char code) {
    switch (code) {
      case 'q': remember(reader_.fixed<uint8_t>()); break;           // BINPUT
      case 'r': remember(reader_.fixed<uint32_t>()); break;          // LONG_BINPUT
      case '\x94': remember(memo_.size()); break;                    // MEMOIZE
      case 'h': recall(reader_.fixed<uint8_t>()); break;             // BINGET
      case 'j': recall(reader_.fixed<uint32_t>()); break;            // LONG_BINGET
      default: return false;
    }
    return true;
  }

  bool describe_object(char code) {
    switch (code) {
      case 'c': case 'i': read_global(code == 'c'); break;           // GLOBAL, INST
      case '\x93': pop_global(); break;                              // STACK_GLOBAL
      case 'R': reduce(); break;                                     // REDUCE
      case 'Q': wrap(PickleKind::persistent, 1); break;              // BINPERSID
      case 'b': pop(); break;                                        // BUILD: a state_dict's attributes
      default: return false;
    }
    return true;
  }
  // clang-format on

  void push(PickleValue value) { stack_.push_back(&values_.emplace_back(std::move(value))); }
  void push_integer(int64_t value) { push({PickleKind::integer, value}); }
  void push_text(uint64_t size) { push({PickleKind::text, 0, std::string(reader_.take(size))}); }

  void push_long(size_t size) {
    const std::string_view bytes = reader_.take(size);
    if (size > sizeof(int64_t)) return push({});
    int64_t value = size > 0 && static_cast<int8_t>(bytes.back()) < 0 ? -1 : 0;
    std::memcpy(&value, bytes.data(), size);
    push_integer(value);
  }

  void read_global(bool alone) {
    const std::string_view module = reader_.line();
    push_global(module, reader_.line(), alone);
  }

  void pop_global() {
    const std::string& name = pop()->text;
    push_global(pop()->text, name, true);
  }

  /// Unless `alone`, the instruction would also make an instance.
  void push_global(std::string_view module, std::string_view name, bool alone) {
    std::string dotted = fmt::format("{}.{}", module.substr(0, kLongestName), name.substr(0, kLongestName));
    if (!alone || !allowed_(dotted))
      reject("{}: the pickle holds {}, where only tensors were expected\n{}", reader_.where(), quote(dotted), kAdvice);
    push({PickleKind::global, 0, std::move(dotted)});
  }

  void reduce() {
    wrap(PickleKind::call, 2);
    PickleValue& call = *stack_.back();
    if (call.items[0]->text != "collections.OrderedDict") return;
    // Python 2 gives the pairs as an argument, and Python 3 sets them afterwards.
    const std::vector<const PickleValue*>& arguments = call.items[1]->items;
    PickleValue dictionary{PickleKind::dictionary};
    if (!arguments.empty()) {
      copied_ += arguments[0]->items.size();
      if (copied_ > values_.size()) damaged("it repeats a list beyond reason");
      for (const PickleValue* pair : arguments[0]->items) {
        if (pair->items.size() != 2) damaged("a dictionary's item is no pair");
        dictionary.items.insert(dictionary.items.end(), pair->items.begin(), pair->items.end());
      }
    }
    call = std::move(dictionary);
  }

  void wrap(PickleKind kind, size_t count) { push({.kind = kind, .items = pop_items(count)}); }

  void extend(PickleKind kind, size_t count) {
    const std::vector<const PickleValue*> items = pop_items(count);
    PickleValue& container = *top();
    if (container.kind != kind || (kind == PickleKind::dictionary && count % 2 != 0))
      damaged("items are added to what can't hold them");
    container.items.insert(container.items.end(), items.begin(), items.end());
  }

  size_t since_mark() {
    if (marks_.empty() || marks_.back() > stack_.size()) damaged("a list has no start");
    const size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return count;
  }

  std::vector<const PickleValue*> pop_items(size_t count) {
    if (count > stack_.size()) damaged("a value is missing");
    std::vector<const PickleValue*> items(stack_.end() - static_cast<ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  const PickleValue* pop() { return pop_items(1)[0]; }

  PickleValue* top() const {
    if (stack_.empty()) damaged("a value is missing");
    return stack_.back();
  }

  void remember(size_t key) { memo_[key] = top(); }

  void recall(size_t key) {
    if (!memo_.contains(key)) damaged("it refers to a value that it has not had");
    stack_.push_back(memo_.at(key));
  }

  [[noreturn]] void damaged(std::string_view how) const {
    reject_damaged(reader_.where(), fmt::format("in the pickle, {}", how));
  }

  ByteReader& reader_;
  const Pickle::Allowed& allowed_;
  std::deque<PickleValue>& values_;
  std::vector<PickleValue*> stack_;
  std::vector<size_t> marks_;
  std::map<size_t, PickleValue*> memo_;
  size_t copied_ = 0;  ///< Pairs that went from a list into a dictionary.
};

}  // namespace

Pickle::Pickle(ByteReader& reader, const Allowed& allowed) : root_(PickleMachine(reader, allowed, values_).run()) {}

}  // namespace lockstep
