#include "base/printable.h"

#include <gtest/gtest.h>

#include "base/error.h"
#include "base/log.h"

namespace lockstep {
namespace {

TEST(Printable, EscapesWhatATerminalWouldObey) {
  EXPECT_EQ(printable("\x1b]0;title\a\r\b\x7f"), R"(\x1b]0;title\x07\x0d\x08\u007f)");
  EXPECT_EQ(printable(std::string_view("a\0b", 3)), R"(a\x00b)");
  EXPECT_EQ(printable("\u009b2J \u202egpj.exe\u202c \u2066\u200f\u2069 \u2028"),
            R"(\u009b2J \u202egpj.exe\u202c \u2066\u200f\u2069 \u2028)");
  EXPECT_EQ(printable("\x9b caf\xe9 \xe4\xb8"), R"(\x9b caf\xe9 \xe4\xb8)");
}

TEST(Printable, LeavesTextInAnyScriptAlone) {
  const std::string text = "café\u00a0北京\tשלום\nمی\u200cخواهم 👩\u200d🔬 C:\\data";
  EXPECT_EQ(printable(text), text);
}

TEST(Printable, IsHowTheLogAndMessagesShowNames) {
  testing::internal::CaptureStderr();
  Log(Log::Style::plain).warn("{}: bad\nTry this.", "\x1b[2Jfile\u009b");
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "warning: \\x1b[2Jfile\\u009b: bad\n         Try this.\n");
  EXPECT_EQ(list_names(std::vector<std::string>{"a\nerror: b", "\u0085"}), R"(a\nerror: b, \u0085)");
}

}  // namespace
}  // namespace lockstep
