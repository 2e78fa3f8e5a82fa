// The order of elimination for a matrix whose rows from `plain_count` on are pairs, as in saddle.hpp.
#pragma once

#include "numeric/sparse/ordering.hpp"

namespace tmbpy::sparse {

// With each pair as one row.
SymmetricPattern join_pairs(const SymmetricPattern& pattern, std::int32_t plain_count);

// From the sparsest order of the joined pattern. A state's shock may have no curvature but its prior's, which
// is slight if the data are precise. As a pivot, that would cancel the digits of a step. So where it costs
// little, a pair that reads few rows goes before them, as in Riccati's recursion.
OrderedPattern stable_order(const SymmetricPattern& pattern, std::int32_t plain_count,
                            OrderedPattern ordered);

}  // namespace tmbpy::sparse
