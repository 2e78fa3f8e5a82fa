// One recording without branches, for a model that compares its observations with constants, as in
// `if (y(i) == 0)`. An observation's thresholds cut the line into regions: below the first, on it, between it
// and the next, and so on. Variant j is the model recorded with every observation in its region j.
#pragma once

#include <optional>

#include "record/recording.hpp"

namespace tmbpy {

// The input and the constant of each branch. Nothing if any is another kind. A test for NaN is left out.
TMBPY_API std::optional<std::vector<std::pair<NodeId, double>>> find_thresholds(const Recording& recording);

// `owners` gives each input the input that is its observation's value, or -1, and `thresholds` has a row for
// each input. Summands without an owner come from the first variant. Nothing if any summand has two.
TMBPY_API std::optional<Recording> join_variants(std::vector<Recording> variants,
                                                 const std::vector<Index>& owners,
                                                 const std::vector<double>& thresholds);

}  // namespace tmbpy
