// Gaussian terms, whose rows are merged once (numeric/sparse/merging.hpp).
//
// Squares in the objective's sum that have the same weight, but for a constant factor, are linear forms in
// whatever nodes their residuals add up. Those may be parameters, or any functions of them.
#pragma once

#include "record/recording.hpp"

namespace tmbpy {

// Where that pays, it gives the recording a shorter objective of the same value. Old nodes keep their
// numbers.
Recording& merge_squares(Recording& recording);

}  // namespace tmbpy
