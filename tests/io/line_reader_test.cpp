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
  LineReader reader(scratch.write("file.txt", bytes), detect, {.encoding = encoding});
  std::vector<std::string> lines;
  while (const auto line = reader.next()) lines.emplace_back(*line);
  return lines;
}

std::string line_error(std::string_view bytes, Detect detect = Detect::from_whole_file) {
  return test::input_error([&] { lines_of(bytes, detect); });
}

std::string ascii_megabytes(size_t count) {
  std::string line;
  while (line.size() < 1024) line += "it is a good film ";
  line = line.substr(0, 1023) + '\n';
  std::string bytes;
  while (bytes.size() < count << 20) bytes += line;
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
  EXPECT_THAT(lines_of("caf\xE9 \x93ok\x94\n"), ElementsAre("café “ok”"));
  EXPECT_THAT(lines_of("informa\xE7\xE3o\n"), ElementsAre("informação"));  // Valid as GB18030 too.
  EXPECT_THAT(lines_of("\xD5\xE2\xB8\xF6\xBA\xDC\xBA\xC3\t1\n\xCC\xAB\xB2\xEE\xC1\xCB\t0\n"),
              ElementsAre("这个很好\t1", "太差了\t0"));  // GB18030
  EXPECT_THAT(lines_of("\xC1\xA4\xB8\xBB \xC1\xC1\xBE\xC6\xBF\xE4\n\xBA\xB0\xB7\xCE\xBF\xB9\xBF\xE4\n"),
              ElementsAre("정말 좋아요", "별로예요"));                                             // EUC-KR
  EXPECT_THAT(lines_of("\x82\xB1\x82\xF1\x82\xC9\x82\xBF\x82\xCD\n"), ElementsAre("こんにちは"));  // Shift_JIS
  EXPECT_THAT(lines_of("Nie polecam, s\xB3"
                       "aba jako\x9C\xE6.\nPrzesy\xB3ka przysz\xB3"
                       "a zniszczona.\n"),
              ElementsAre("Nie polecam, słaba jakość.", "Przesyłka przyszła zniszczona."));  // Windows-1250
}

TEST(LineReader, NeverTakesValidUtf8ForAnythingElse) {
  // ICU ranks Windows-1252 first for this.
  const std::string line = "the café and the man of the nation";
  EXPECT_EQ(lines_of(line + "\n" + ascii_megabytes(1)).front(), line);
  EXPECT_THAT(lines_of("text\nzero\0byte é\n"s), ElementsAre("text", "zero\0byte é"s));
}

TEST(LineReader, AsksWhereTooLittleTextShowsTheEncoding) {
  const auto asks = [](const std::string& bytes, const std::string& encoding, const std::string& last_line) {
    EXPECT_THAT(line_error(bytes), HasSubstr("--encoding")) << encoding;
    EXPECT_EQ(lines_of(bytes, Detect::from_start, encoding).back(), last_line);
  };
  asks("\xBA\xDC\xBA\xC3\n\xB2\xEE\n"s, "gbk", "差");
  asks(
      "\x87"
      "e\x00N-N\n\x00"s,
      "utf-16", "文一中");
  asks(
      "text,label\n\x9Cwietny film,pos\ns\xB3"
      "aby film,neg\n"s,
      "windows-1250", "słaby film,neg");
  asks(
      "nie s\xB9 dobre\npolecam gor\xB9"
      "co\n"s,
      "cp1250", "polecam gorąco");
  EXPECT_THAT(test::input_error([] { lines_of("a", Detect::from_start, "klingon"); }), HasSubstr("--encoding"));
}

TEST(LineReader, NamesTheLineOfAStrayByte) {
  EXPECT_THAT(line_error("café\nna\xEFve\ncrème\n"),
              HasSubstr("file.txt:2: the bytes after \"na\" are not valid UTF-8"));
  EXPECT_THAT(line_error("the café is na\xEFve\n"), HasSubstr("file.txt:1: the bytes after \"the café is na\""));
  EXPECT_THAT(line_error("这个手机很好用\n质量太差\xE4\xBA\n屏幕很清楚\n"), HasSubstr("file.txt:2: the bytes after"));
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
