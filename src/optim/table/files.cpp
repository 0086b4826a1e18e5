#include "optim/table/files.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "collective/leader.h"
#include "io/json.h"

namespace lockstep {

namespace fs = std::filesystem;

namespace {

constexpr int kTableVersion = 1;
constexpr std::string_view kIndexFile = "table.json";
constexpr std::string_view kCopyAgain = "Copy the whole folder again.";

std::string shard_name(int64_t first, int64_t end) {
  return fmt::format("table-{:010}-{:010}.safetensors", first, end);
}

void write_index(const fs::path& folder, const TableLayout& layout) {
  Json shards = Json::array();
  for (int64_t first = 0; first < layout.rows; first += layout.rows_per_holder()) {
    const int64_t end = std::min(first + layout.rows_per_holder(), layout.rows);
    if (!fs::exists(folder / shard_name(first, end))) {
      fail("{}: another process wrote this shard, but the first can't see it\nEvery host must share --output.",
           (folder / shard_name(first, end)).string());
    }
    shards.push_back({{"file", shard_name(first, end)}, {"first", first}, {"end", end}});
  }
  write_json(folder / kIndexFile,
             {{"format_version", kTableVersion}, {"rows", layout.rows}, {"width", layout.width}, {"shards", shards}});
}

Json read_index(const fs::path& path, int64_t rows, int64_t width) {
  Json index = read_json(path);
  const auto number = [&](const char* key) { return json_field<int64_t>(index, key, 0, path.string()); };
  if (number("format_version") != kTableVersion) {
    reject("{}: found version {} of the table's format, but this Lockstep reads version {}\nUse a later release.",
           path.string(), number("format_version"), kTableVersion);
  }
  if (number("rows") != rows || number("width") != width) {
    reject("{}: the table is {} x {}, where the model calls for {} x {}\nThe files may come from different models.",
           path.string(), number("rows"), number("width"), rows, width);
  }
  return index;
}

/// Tells the kernel how the pages that hold `bytes` of a mapped file will be used.
void advise(std::string_view bytes, int advice) {
  const size_t into_page = reinterpret_cast<uintptr_t>(bytes.data()) % sysconf(_SC_PAGESIZE);
  madvise(const_cast<char*>(bytes.data() - into_page), into_page + bytes.size(), advice);
}

void copy_and_release(std::string_view bytes, char* to) {
  constexpr size_t kPiece = size_t{16} << 20;
  for (size_t done = 0; done < bytes.size(); done += kPiece) {
    const std::string_view piece = bytes.substr(done, kPiece);
    std::memcpy(to + done, piece.data(), piece.size());
    advise(piece, MADV_DONTNEED);
  }
}

}  // namespace

std::vector<fs::path> save_table(const fs::path& folder, const TableLayout& layout, const NamedTensors& shard,
                                 const Group& group) {
  std::vector<fs::path> written;
  group.together([&] {
    const int rank = group.rank();
    if (layout.rows_of(rank) == 0) return;
    written.push_back(folder / shard_name(layout.first_row(rank), layout.first_row(rank + 1)));
    write_tensors(written.back(), shard);
  });
  on_leader(group, [&] { write_index(folder, layout); });
  return written;
}

StoredTable::StoredTable(const fs::path& folder, int64_t rows, int64_t width) {
  const std::string where = (folder / kIndexFile).string();
  int64_t first = 0;
  for (const Json& entry : json_field(read_index(where, rows, width), "shards", Json::array(), where)) {
    const auto end = json_field<int64_t>(entry, "end", 0, where);
    const auto name = json_field<std::string>(entry, "file", "", where);
    if (json_field<int64_t>(entry, "first", -1, where) != first || end <= first || end > rows ||
        name.find('/') != std::string::npos) {
      break;
    }
    const fs::path path = folder / name;
    if (!fs::exists(path)) {
      reject("{}: this shard is missing; it holds rows {} to {} of the table\n{}", path.string(), first, end - 1,
             kCopyAgain);
    }
    Shard& shard = shards_.emplace_back(Shard{path, first, end, Safetensors(path)});
    shard.rows = shard.bytes(kTableTensor, width);
    first = end;
  }
  if (first != rows) reject("{}: expected a shard in this folder from row {} on\n{}", where, first, kCopyAgain);
}

std::string_view StoredTable::Shard::bytes(const std::string& name, int64_t width) const {
  const std::vector<int64_t> shape = {end - first, width};
  const auto found = file.tensors().find(name);
  if (found == file.tensors().end() || found->second.dtype != "F32" || found->second.shape != shape) {
    reject("{}: expected a tensor {} of type F32 and shape {}\n{}", path.string(), quote(name), show_shape(shape),
           kCopyAgain);
  }
  return found->second.bytes;
}

const StoredTable::Shard& StoredTable::shard_with(int64_t row) const {
  return *std::ranges::upper_bound(shards_, row, {}, &Shard::end);
}

void StoredTable::copy_range(const std::string& name, int64_t first_row, const Tensor& into) const {
  const size_t row_bytes = into.size(1) * sizeof(float);
  for (int64_t done = 0; done < into.size(0);) {
    const int64_t row = first_row + done;
    const Shard& shard = shard_with(row);
    const int64_t count = std::min(shard.end - row, into.size(0) - done);
    copy_and_release(shard.bytes(name, into.size(1)).substr((row - shard.first) * row_bytes, count * row_bytes),
                     static_cast<char*>(into.data_ptr()) + (done * row_bytes));
    done += count;
  }
}

TableLookup StoredTable::open_lookup(const fs::path& folder, const TableLayout& layout, const Group& group) {
  const auto table = std::make_shared<const StoredTable>(folder, layout.rows, layout.width);
  // Reading ahead of a scattered row would fill the memory with rows that nobody wants.
  for (const Shard& shard : table->shards_) advise(shard.rows, MADV_RANDOM);
  const int64_t first_row = layout.first_row(group.rank());
  return {layout, group, [table, first_row](std::span<const int32_t> rows, cpu::PickedRows<float> to) {
            const size_t row_bytes = to.width * sizeof(float);
            for (int64_t i = 0; i < std::ssize(rows); ++i) {
              const int64_t row = first_row + rows[i];
              const Shard& shard = table->shard_with(row);
              std::memcpy(to[i], &shard.rows[(row - shard.first) * row_bytes], row_bytes);
            }
          }};
}

}  // namespace lockstep
