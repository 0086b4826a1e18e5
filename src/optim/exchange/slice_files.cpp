#include "optim/exchange/slice_files.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/numbers.h"
#include "ops/tensor_file.h"

namespace lockstep {

namespace fs = std::filesystem;

namespace {

constexpr int64_t kFloatBytes = sizeof(float);

fs::path slice_file(const fs::path& folder, int part) {
  return folder / (part == 0 ? "parameters.safetensors" : fmt::format("parameters-{}.safetensors", part));
}

/// A run of a tensor's elements, in a mapped file.
struct StoredRun {
  int64_t first = 0;
  std::string_view bytes;
};

std::multimap<std::string, StoredRun> index_runs(const std::vector<Safetensors>& files) {
  std::multimap<std::string, StoredRun> runs;
  for (const Safetensors& file : files) {
    for (const auto& [key, tensor] : file.tensors()) {
      if (tensor.dtype != "F32") continue;
      const size_t mark = key.rfind('@');
      const auto first = mark == std::string::npos ? std::nullopt : parse_integer(key.substr(mark + 1));
      runs.emplace(first ? key.substr(0, mark) : key, StoredRun{first.value_or(0), tensor.bytes});
    }
  }
  return runs;
}

/// Copies what the run has of `values`, which start at element `first`. Returns how many that was.
int64_t copy_overlap(const StoredRun& run, int64_t first, std::span<float> values) {
  if (run.first < 0 || run.first >= first + std::ssize(values)) return 0;
  const int64_t from = std::max(first, run.first);
  const int64_t count = std::min(first + std::ssize(values), run.first + (std::ssize(run.bytes) / kFloatBytes)) - from;
  if (count <= 0) return 0;
  run.bytes.copy(reinterpret_cast<char*>(&values[from - first]), count * kFloatBytes, (from - run.first) * kFloatBytes);
  return count;
}

}  // namespace

fs::path write_slices(const fs::path& folder, const std::vector<PlacedSlice>& slices, const Group& group) {
  NamedTensors tensors;
  for (const auto& [origin, values] : slices) {
    if (values.numel() == c10::multiply_integers(origin.shape)) {
      tensors[origin.name] = values.view(origin.shape);
    } else if (values.numel() > 0) {
      tensors[fmt::format("{}@{}", origin.name, origin.first)] = values.flatten();
    }
  }
  write_tensors(slice_file(folder, group.rank()), tensors);
  return slice_file(folder, group.rank());
}

void read_slices(const fs::path& folder, const std::vector<PlacedSlice>& slices) {
  std::vector<Safetensors> files;
  for (int part = 0; part == 0 || fs::exists(slice_file(folder, part)); ++part) {
    files.emplace_back(slice_file(folder, part));
  }
  const std::multimap<std::string, StoredRun> runs = index_runs(files);
  for (const auto& [origin, values] : slices) {
    const Tensor on_host = at::empty(values.sizes(), at::kFloat);
    int64_t found = 0;
    for (auto [run, end] = runs.equal_range(origin.name); run != end; ++run) {
      found += copy_overlap(run->second, origin.first, elements<float>(on_host));
    }
    if (found != values.numel()) {
      reject("{}: tensor {} is missing, or is not of shape {}", folder.string(), origin.name, show_shape(origin.shape));
    }
    values.copy_(on_host);
  }
}

}  // namespace lockstep
