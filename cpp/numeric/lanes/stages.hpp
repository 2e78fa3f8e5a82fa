// The loops of an explicit Runge-Kutta step. Rows are padded as in Block.
#pragma once

#include "numeric/lanes/lanes.hpp"

namespace tmbpy {

struct StageLoops {
  // y = start + h × Σ factors[k] × rows[k], element by element. `start` may be null.
  void (*advance)(double* y, const double* start, const double* h, const double* const* rows,
                  const double* factors, int count, Index size);
  // For each of `stride` lanes, the ratio of a step to the longest that the tolerance allows. The estimates
  // of orders 5 and 3 lie row after row, and each row has its own scales. `weight` turns their sums into
  // means.
  void (*judge)(double* excess, const double* fifth, const double* third, const double* const* scales,
                Index row_count, Index stride, double weight);
};

namespace baseline {
extern const StageLoops stage_loops;
}
namespace avx2 {
extern const StageLoops stage_loops;
}
namespace avx512 {
extern const StageLoops stage_loops;
}

}  // namespace tmbpy
