// Choosing an order of elimination that keeps the factor sparse.
#pragma once

#include "numeric/sparse/elimination.hpp"

namespace tmbpy::sparse {

// A pattern with the best of the given order, minimum degree and nested dissection, each of which is tried
// only if it may repay its time.
struct OrderedPattern {
  OrderedPattern(const SymmetricPattern& pattern);

  const SymmetricPattern& pattern;
  Graph graph;
  Elimination elimination;
};

// `dissect` gives the rows in the order of a nested dissection, or nothing if it cannot.
TMBPY_API void set_nested_dissection(Rows (*dissect)(const Graph& graph));

}  // namespace tmbpy::sparse
