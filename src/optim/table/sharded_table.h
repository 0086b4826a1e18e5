#pragma once

#include <string>
#include <vector>

#include "base/log.h"
#include "ops/compute.h"
#include "ops/tensor_file.h"
#include "optim/parameter_set.h"
#include "optim/table/lookup.h"
#include "options/settings.h"

namespace lockstep {

struct RowRule;

/// A table of embeddings in training, sharded by row in host memory. A step reads and updates only the rows that it
/// touches. It takes no memory until `initialize` or `load`, which first check that it fits.
class ShardedTable : public ParameterSet {
 public:
  /// Reads the seed and the table optimizer's options, and settles `table_lr`. Calls no collective.
  ShardedTable(TableLayout layout, Settings& settings, Compute compute, Group group);
  ShardedTable(const ShardedTable&) = delete;
  ShardedTable& operator=(const ShardedTable&) = delete;

  TableLookup& lookup() { return lookup_; }
  void describe(const Log& log) const;
  /// Writes the rows without the optimizer's state, for a model's folder. Every process calls this.
  void save_rows(const std::filesystem::path& folder) const;

  void initialize() override;
  Tensor reduce_gradients() override;
  void apply(const Update& update) override;
  std::vector<std::filesystem::path> save(const std::filesystem::path& folder) const override;
  void load(const std::filesystem::path& folder) override;

 private:
  int64_t row_floats() const;
  void allocate();
  NamedTensors named_tensors() const;

  TableLayout layout_;
  Settings settings_;
  Compute compute_;
  Group group_;
  const RowRule& rule_;
  Tensor values_;              ///< [this process's rows, width]
  std::vector<Tensor> state_;  ///< As the rule lists it.
  TableLookup lookup_;
  ShardGradient gradient_;
};

}  // namespace lockstep
