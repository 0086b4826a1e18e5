#pragma once

#include <string>
#include <vector>

#include "base/log.h"
#include "base/random.h"
#include "ops/compute.h"
#include "ops/tensor_file.h"
#include "optim/options.h"
#include "optim/parameter_set.h"
#include "optim/table/lookup.h"

namespace lockstep {

struct RowRule;

struct TableOptions {
  std::string optimizer = "adagrad";
  std::optional<double> lr;  ///< Each optimizer has its own default.
};

/// A table of embeddings in training, sharded by row in host memory. A step reads and updates only the rows that it
/// touches. It takes no memory until `initialize` or `load`, which first check that it fits.
class ShardedTable : public ParameterSet {
 public:
  /// Of `dense`, it follows Adam's epsilon and bias correction. Calls no collective.
  ShardedTable(TableLayout layout, const TableOptions& options, OptimizerOptions dense, int64_t seed, Compute compute,
               Group group);
  ShardedTable(const ShardedTable&) = delete;
  ShardedTable& operator=(const ShardedTable&) = delete;

  TableLookup& lookup() { return lookup_; }
  double rate() const { return rate_; }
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
  OptimizerOptions dense_;
  Random random_;
  Compute compute_;
  Group group_;
  const RowRule& rule_;
  double rate_;
  Tensor values_;              ///< [this process's rows, width]
  std::vector<Tensor> state_;  ///< As the rule lists it.
  TableLookup lookup_;
  ShardGradient gradient_;
};

}  // namespace lockstep
