#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace lockstep {

/// `text` as it may stand between tags or in a quoted attribute. Whatever comes from a user's files or options must
/// pass through here.
std::string escape_html(std::string_view text);

/// "12,345".
std::string grouped(int64_t count);

/// A measured value to about four digits: "0.9312", "1,204", "2.5e-05".
std::string measured(double value);

}  // namespace lockstep
