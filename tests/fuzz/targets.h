#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep::fuzz {

/// One parser, for libFuzzer and for the seeded mutations of parsers_test.cpp.
struct Target {
  std::string_view name;
  /// Well-formed inputs to start from.
  std::vector<std::string> (*seeds)();
  /// Parses `bytes` in the `way` that an input's first byte chooses. Throws an InputError for bad input; anything else
  /// that it throws is a fault, such as a result that breaks the parser's contract.
  void (*parse)(uint8_t way, std::string_view bytes);

  /// Whether the input was read, rather than refused.
  bool reads(std::string_view input) const;
};

std::span<const Target> targets();

/// `example` in the framing of a TFRecord.
std::string framed_record(std::string_view example);

}  // namespace lockstep::fuzz
