// Shortens a sum of squares of linear forms, Σ (aᵢᵀ v)², without changing it as a function of v.
//
// Rows with the same columns are rotated into a triangle, which has their cross-products. Unlike those it
// squares nothing, so residuals that are tiny beside the data keep their digits.
#pragma once

#include <cstdint>
#include <optional>

#include "base/buffer.hpp"
#include "tmbpy/api.hpp"

namespace tmbpy {

// Each row has a few columns of its own, which ascend, and all of the shared ones.
struct LinearForms {
  Index shared_count = 0;
  Buffer<Index> starts{0};
  Buffer<std::int32_t> columns;
  Buffer<double> values, shared;  // the second is by rows

  Index size() const { return static_cast<Index>(starts.size()) - 1; }
};

// The same in arrays that belong to others. Shared column j of row i is shared[j][i × shared_step].
struct FormsView {
  Index size;
  const Index* starts;
  const std::int32_t* columns;
  const double* values;
  std::vector<const double*> shared;
  Index shared_step;
};

// Nothing, unless that leaves at most `most_entries` numbers, which are all finite.
TMBPY_API std::optional<LinearForms> merge_rows(const FormsView& forms, double most_entries);

}  // namespace tmbpy
