// A communicator whose messages are files, which the receiver removes.
#include "ops/cuda/nccl.h"

#include <fmt/format.h>
#include <unistd.h>

#include <thread>

#include "gpu/stand_in/stand_in.h"
#include "io/files.h"

namespace lockstep::cuda {
namespace {

class FileNccl : public Nccl {
 public:
  FileNccl(std::string prefix, int rank, int size) : prefix_(std::move(prefix)), rank_(rank), size_(size) {}

  void reduce_scatter(float* parts, size_t count) override {
    const std::vector<size_t> sizes(size_, count * sizeof(float));
    const Tensor came = at::empty({size_, static_cast<int64_t>(count)});
    all_to_all(parts, sizes, came.data_ptr(), sizes);
    const Tensor sums = stand_in::is_faulty("nccl") && rank_ == 1 ? came[0] : came.sum(0);
    std::ranges::copy(elements<float>(sums), parts + (rank_ * count));
  }

  void all_gather(void* parts, size_t bytes) override {
    std::string copies;
    for (int peer = 0; peer < size_; ++peer) copies.append(static_cast<char*>(parts) + (rank_ * bytes), bytes);
    const std::vector<size_t> sizes(size_, bytes);
    all_to_all(copies.data(), sizes, parts, sizes);
  }

  void all_to_all(const void* from, std::span<const size_t> sent, void* to, std::span<const size_t> received) override {
    stand_in::note_work();
    ++round_;
    const auto* source = static_cast<const char*>(from);
    for (int peer = 0; peer < size_; source += sent[peer++]) {
      write_file(path(rank_, peer) + ".partial", {source, sent[peer]});
      std::filesystem::rename(path(rank_, peer) + ".partial", path(rank_, peer));
    }
    auto* target = static_cast<char*>(to);
    for (int peer = 0; peer < size_; target += received[peer++]) {
      while (!std::filesystem::exists(path(peer, rank_))) std::this_thread::sleep_for(std::chrono::milliseconds(1));
      const std::string message = read_file(path(peer, rank_));
      TORCH_CHECK(message.size() == received[peer], "NCCL would hang on a message of another size");
      std::ranges::copy(message, target);
      std::filesystem::remove(path(peer, rank_));
    }
  }

 private:
  std::string path(int from, int to) const { return fmt::format("{}-{}-{}-{}", prefix_, round_, from, to); }

  std::string prefix_;
  int rank_;
  int size_;
  int64_t round_ = 0;
};

}  // namespace

std::string nccl_version() { return "stand-in"; }

std::string new_nccl_id() { return std::filesystem::temp_directory_path() / fmt::format("stand-in-nccl-{}", getpid()); }

std::unique_ptr<Nccl> join_nccl(const std::string& id, int rank, int size, int /*device*/, void* stream) {
  TORCH_CHECK(stream != nullptr, "NCCL should have a stream of its own");
  return std::make_unique<FileNccl>(id, rank, size);
}

}  // namespace lockstep::cuda
