// A data matrix times a vector, as in X β and Z u. It is one call on CppAD's tape and one
// node for each row in the graph, where scalar code would take three nodes for each entry.
#pragma once

#include "base/buffer.hpp"
#include "tmbpy/real.hpp"

namespace tmbpy {

// A sparse matrix by rows.
struct LinearMap {
  Buffer<Index> starts{0};
  Buffer<std::int32_t> columns;
  Buffer<double> values;
};

// Whether a tape is being recorded on which each of these is finite. A few rows, as in the step of a filter,
// stay scalar code unless they read the parameters themselves, since that can be compiled with its loop.
bool wants_linear_map(Index row_count, const Real* x, Index count);

// The map's values must be finite and not zero.
std::vector<Real> apply(LinearMap map, const Real* x, Index count);

}  // namespace tmbpy
