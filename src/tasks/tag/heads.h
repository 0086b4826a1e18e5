#pragma once

#include <memory>
#include <vector>

#include "tasks/tag/design.h"

namespace lockstep {

/// What a head makes of a batch.
struct TagChoice {
  Tensor tags;  ///< [units] int64. Of nested entities, they mark the longer.
  /// For each example, counting units; only from a head that finds more than tags can say.
  std::vector<std::vector<Entity>> entities;
};

/// A dense layer on each unit, and what its outputs mean. Every batch here has a unit.
class TagHead {
 public:
  virtual ~TagHead() = default;

  virtual const Linear& dense() const = 0;
  /// Summed over the batch's targets. `outputs` is of `dense`: [units, outputs] in fp32.
  virtual Tensor loss(const Tensor& outputs, const TagBatch& batch) const = 0;
  virtual TagChoice choose(const Tensor& outputs, const TagBatch& batch) const = 0;
};

/// Adds the head's parameters to `model`. Where new ones are allowed, a stored head is kept only if it has the same
/// tags.
std::unique_ptr<TagHead> make_tag_head(const TagDesign& design, TextModel& model, double crf_lr_multiplier,
                                       IfMissing missing);

}  // namespace lockstep
