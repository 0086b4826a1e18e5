#include "io/binary_files.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>

#include "base/error.h"

namespace lockstep {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kParquetSignature = "PAR1\x15";

constexpr auto kBinaryFiles =
    std::to_array<std::pair<std::string_view, std::string_view>>({{"ARROW1\0"sv, "an Arrow file"},
                                                                  {"\xFF\xFF\xFF\xFF", "an Arrow file"},
                                                                  {"SQLite format 3\0"sv, "an SQLite database"},
                                                                  {"%PDF-", "a PDF file"},
                                                                  {"\x93NUMPY", "a NumPy array"},
                                                                  {"\x80\x04\x95", "a Python pickle"},
                                                                  {"\x80\x05\x95", "a Python pickle"},
                                                                  {"BZh91AY&SY", "compressed with bzip2"},
                                                                  {"\xFD\x37zXZ", "compressed with xz"},
                                                                  {"\x28\xB5\x2F\xFD", "compressed with zstd"},
                                                                  {"\x1F\x8B", "compressed twice"}});

std::optional<std::string_view> binary_kind(std::string_view start, bool wide) {
  for (const auto& [signature, kind] : kBinaryFiles) {
    if (start.starts_with(signature)) return kind;
  }
  if (start.size() > 263 && start.substr(257, 5) == "ustar" && start[99] == 0) return "a tar archive";
  const size_t controls = std::ranges::count_if(start, [](uint8_t byte) { return byte < '\t'; });
  if (controls > 8 && controls * 50 > start.size() && !wide) return "a binary file";
  return std::nullopt;
}

/// The libraries need to seek.
Descriptor copy_to_memory(ByteSource& source, std::string bytes) {
  constexpr size_t kMostBytes = size_t{1} << 30;
  Descriptor copy(::memfd_create("lockstep", MFD_CLOEXEC));
  for (size_t size = 0; !bytes.empty() || source.read(bytes); bytes.clear()) {
    size += bytes.size();
    if (size > kMostBytes) {
      reject(
          "{}: a workbook or Parquet file from a pipe or under gzip has a limit of 1 GiB\nName the file itself, "
          "unpacked.",
          source.name());
    }
    write_all(copy, bytes, source.name());
  }
  return copy;
}

}  // namespace

bool is_tabular(std::string_view start) {
  return start.starts_with("PK\x03\x04") || start.starts_with("\xD0\xCF\x11\xE0\xA1\xB1") ||
         start.starts_with(kParquetSignature);
}

std::unique_ptr<TabularFile> open_tabular(ByteSource& source, std::string start,
                                          const std::optional<std::string>& sheet) {
  const bool parquet = start.starts_with(kParquetSignature);
  Descriptor file = source.repeatable() && !source.compressed() ? open_to_read(source.name())
                                                                : copy_to_memory(source, std::move(start));
  return parquet ? open_parquet(std::move(file), source.name()) : open_workbook(file, source.name(), sheet);
}

void refuse_binary(const std::string& name, std::string_view start, bool wide) {
  const auto kind = binary_kind(start, wide);
  if (!kind) return;
  reject(
      "{}: this is {}, not text\nUnpack it, or save it as CSV, JSON Lines, Parquet or plain text. Gzip is read as it "
      "is.{}",
      name, *kind, kind == "a binary file" ? "\nIf it is UTF-16, add --encoding utf-16." : "");
}

}  // namespace lockstep
