// Choosing an order of elimination that keeps the factor sparse.
#pragma once

#include "numeric/sparse/elimination.hpp"

namespace tmbpy::sparse {

// The best of the given order, minimum degree and nested dissection, trying each only if it may repay its
// time.
Elimination choose_elimination(const Graph& graph);

// `dissect` gives the rows in the order of a nested dissection, or nothing if it cannot.
TMBPY_API void set_nested_dissection(Rows (*dissect)(const Graph& graph));

}  // namespace tmbpy::sparse
