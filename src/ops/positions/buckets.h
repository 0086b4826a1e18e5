#pragma once

#include <cstdint>

// Learned relative positions have a row for each bucket of distances. Near distances have a bucket each, and further
// ones share buckets that widen logarithmically up to `reach`. A distance is the key's position minus the query's.

namespace lockstep {

/// T5's and MPNet's, of `count` buckets: the first half for keys behind the query, and the second for those ahead.
int64_t t5_bucket(int64_t distance, int64_t count, int64_t reach);

/// DeBERTa's, of `count` buckets, which descend with the distance. Unless `logarithmic`, each has one distance.
int64_t deberta_bucket(int64_t distance, int64_t count, int64_t reach, bool logarithmic);

}  // namespace lockstep
