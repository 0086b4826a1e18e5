#include "io/line_reader.h"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <array>

#include "base/random.h"
#include "support/files.h"

namespace lockstep {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;

// `printf 'a\nb' | gzip -n`
const std::string kGzipped = "\x1f\x8b\x08\0\0\0\0\0\0\x03\x4b\xe4\x4a\x02\0\xfb\x90\x07\xef\x03\0\0\0"s;

std::vector<std::string> lines_of(std::string_view bytes, Detect detect = Detect::from_whole_file,
                                  const std::optional<std::string>& encoding = {}) {
  const test::Scratch scratch;
  LineReader reader(scratch.write("file.txt", bytes), detect, encoding);
  std::vector<std::string> lines;
  while (const auto line = reader.next()) lines.emplace_back(*line);
  return lines;
}

std::string line_error(std::string_view bytes, Detect detect = Detect::from_whole_file) {
  return test::input_error([&] { lines_of(bytes, detect); });
}

std::string ascii_megabytes(size_t count) {
  std::string bytes;
  while (bytes.size() < count << 20) bytes += std::string(1023, 'x') + '\n';
  return bytes;
}

TEST(LineReader, ReadsEveryLineEnding) {
  for (const char* bytes : {"a\n\nb\n", "a\r\n\r\nb", "a\r\rb\r", "a\r\r\n\r\nb\n\x1A"}) {
    EXPECT_THAT(lines_of(bytes), ElementsAre("a", "", "b")) << bytes;
  }
  EXPECT_THAT(lines_of("a\rb\nc\n"), ElementsAre("a\rb", "c"));
  EXPECT_THAT(lines_of(""), ElementsAre());
}

TEST(LineReader, LinesSurviveChunkBoundaries) {
  for (const std::string end : {"\n", "\r\n", "\r"}) {
    std::vector<std::string> lines;
    std::string bytes;
    for (uint64_t i = 0; i < 200'000; ++i) {
      lines.push_back(std::string(Random(1).below(4, i), 'a') + (i % 3 == 0 ? "中" : ""));
      bytes += lines.back() + end;
    }
    EXPECT_TRUE(lines_of(bytes, Detect::from_start) == lines);
  }
}

TEST(LineReader, DetectsEncodings) {
  EXPECT_THAT(lines_of("\xEF\xBB\xBF中\n\xEF\xBB\xBFx"), ElementsAre("中", "x"));
  EXPECT_THAT(lines_of("\xFF\xFE\x2D\x4E\n\0x\0"s), ElementsAre("中", "x"));
  EXPECT_THAT(lines_of("\0h\0i\0\n"s), ElementsAre("hi"));
  EXPECT_THAT(lines_of("\x87\x65\0\x4E\x2D\x4E\n\0"s), ElementsAre("文一中"));
  EXPECT_THAT(lines_of("\xBA\xDC\xBA\xC3\t1\n\xB2\xEE\t0\n"), ElementsAre("很好\t1", "差\t0"));
  EXPECT_THAT(lines_of("caf\xE9 \x93ok\x94\n"), ElementsAre("café “ok”"));
  EXPECT_THAT(lines_of("informa\xE7\xE3o\n"), ElementsAre("informação"));  // Valid as GB18030 too.
}

TEST(LineReader, AsksForAnEncodingThatItDoesNotDetect) {
  const std::string shift_jis = "\x82\xB1\x82\xF1\x82\xC9\x82\xBF\x82\xCD\n";
  EXPECT_THAT(line_error(shift_jis), HasSubstr("--encoding"));
  EXPECT_THAT(lines_of(shift_jis, Detect::from_start, "shift_jis"), ElementsAre("こんにちは"));
  EXPECT_THAT(test::input_error([] { lines_of("a", Detect::from_start, "klingon"); }), HasSubstr("--encoding"));
}

TEST(LineReader, NamesTheLineOfAStrayByte) {
  EXPECT_THAT(line_error("café\nna\xEFve\ncrème\n"),
              HasSubstr("file.txt:2: the bytes after \"na\" are not valid UTF-8"));
  EXPECT_THAT(line_error("\xFF\xFEx\0\n\0\0\xD8y\0"s), HasSubstr("file.txt:2:"));
}

TEST(LineReader, DetectsAnEncodingThatShowsLate) {
  EXPECT_EQ(lines_of(ascii_megabytes(2) + "caf\xE9\n", Detect::from_start).back(), "café");
}

TEST(LineReader, ReportsALaterContradiction) {
  const std::string bytes = "caf\xE9\n" + ascii_megabytes(2) + "crème brûlée\n";
  EXPECT_THAT(line_error(bytes, Detect::from_start), HasSubstr("file.txt:2050: this line is UTF-8"));
  EXPECT_THAT(line_error(bytes, Detect::from_whole_file), HasSubstr("file.txt:1:"));
}

TEST(LineReader, ReadsEveryGzipMemberAndRefusesACutOne) {
  EXPECT_THAT(lines_of(kGzipped + kGzipped), ElementsAre("a", "ba", "b"));
  EXPECT_THAT(line_error(kGzipped.substr(0, kGzipped.size() - 2)), HasSubstr("cut short"));
  EXPECT_THAT(line_error(kGzipped + "more"), HasSubstr("damaged"));
}

TEST(LineReader, RefusesBinaryFilesByName) {
  EXPECT_THAT(line_error("PK\x03\x04\x14\0"s), HasSubstr(".xlsx"));
  EXPECT_THAT(line_error("PAR1\x15\x04"), HasSubstr("Parquet"));
  EXPECT_THAT(line_error(std::string(100, '\0')), HasSubstr("binary"));
}

TEST(LineReader, RefusesALineBeyondTheLimit) {
  EXPECT_THAT(line_error("a\n" + std::string(kLongestLine + 1, 'x')), HasSubstr("file.txt:2: the line is longer"));
}

TEST(LineReader, ReturnsALineOfAPipeThatStaysOpen) {
  std::array<int, 2> ends{};
  ASSERT_EQ(::pipe(ends.data()), 0);
  const Descriptor reading(ends[0]);
  Descriptor writing(ends[1]);
  write_all(writing, "é\nhalf", "pipe");
  LineReader reader(fmt::format("/dev/fd/{}", reading.get()), Detect::from_start);
  EXPECT_EQ(reader.next(), "é");
  EXPECT_FALSE(reader.ready());
  writing = Descriptor();
  EXPECT_EQ(reader.next(), "half");
  EXPECT_EQ(reader.next(), std::nullopt);
}

}  // namespace
}  // namespace lockstep
