// Where a sparse matrix has entries.
#pragma once

#include <cstdint>
#include <vector>

#include "tmbpy/api.hpp"

namespace tmbpy {

// The lower triangle of a symmetric matrix, by columns. Rows ascend within a column, starting at the
// diagonal, which is always present. Values travel beside it, in the order of `rows`.
struct SymmetricPattern {
  std::vector<Index> starts{0};
  std::vector<std::int32_t> rows;

  Index size() const { return static_cast<Index>(starts.size()) - 1; }
  Index entry_count() const { return static_cast<Index>(rows.size()); }
};

}  // namespace tmbpy
