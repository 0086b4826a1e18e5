#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace lockstep {

/// One example of a batch.
struct BatchItem {
  int64_t example = 0;  ///< Its index in the data.
  int64_t place = 0;    ///< Its index in the whole batch, before any split.
  int64_t cost = 1;
};

/// How a batch is divided. None of this changes the result.
struct Division {
  int workers = 1;
  int rank = 0;                         ///< A process beyond the workers takes part in every step, with an empty share.
  int64_t parts = 1;                    ///< Micro-batches a worker, at the least, where it has that many examples.
  std::optional<int64_t> most_at_once;  ///< Examples in a micro-batch.
  bool by_chunks = false;               ///< Under `--exact`: workers and micro-batches take whole chunks.
};

using Chunk = std::vector<BatchItem>;

/// How many chunks a batch is cut into. They hold 256 tokens at the most on average, which keeps their cost small, and
/// come in fours, which divide evenly between two or four workers.
int64_t count_chunks(int64_t examples, int64_t cost);

/// The chunks of a batch, of about equal cost. They depend on nothing else.
std::vector<Chunk> cut_into_chunks(std::span<const BatchItem> batch);

/// The micro-batches of worker `division.rank`, as whole chunks. One may exceed `most_at_once` only if it is one chunk.
std::vector<std::vector<Chunk>> share_of_chunks(std::span<const Chunk> chunks, const Division& division);

/// The micro-batches of worker `division.rank`, none of them empty; there may be none. Each item goes to exactly one
/// worker, and the costs are balanced among workers and then among micro-batches.
std::vector<std::vector<BatchItem>> share_of(std::span<const BatchItem> batch, const Division& division);

}  // namespace lockstep
