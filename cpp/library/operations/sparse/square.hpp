// Square sparse matrices that need not be symmetric. Values travel beside the pattern, in its order.
#pragma once

#include <functional>

#include "numeric/dense/array.hpp"
#include "numeric/sparse/pattern.hpp"

namespace tmbpy::sparse {

// By columns, within which the rows ascend.
struct SquarePattern {
  std::vector<int> starts, rows;

  Index size() const { return static_cast<Index>(starts.size()) - 1; }
  Index entry_count() const { return static_cast<Index>(rows.size()); }

  // `visit` takes the row, the column and the place of each entry.
  template <class Visit>
  void for_each_entry(Visit visit) const {
    for (Index j = 0; j < size(); ++j)
      for (Index p = starts[j]; p < starts[j + 1]; ++p) visit(rows[p], j, p);
  }

  // y += factor A x, or the same of Aᵀ.
  void add_product(const double* values, bool transposed, double factor, const double* x, double* y) const;
  // values += factor g xᵀ, on the pattern.
  void add_outer(double factor, const double* g, const double* x, double* values) const;
};

// Gives A⁻¹ b or A⁻ᵀ b, which is NaN if the matrix is singular. Threads may share it.
using Factor = std::function<dense::Array(dense::Array b, bool transposed)>;

// What factorises matrices of one pattern: by Cholesky's method if it can, and otherwise as L U with
// pivoting. It remembers the last, since a model may solve with one matrix many times.
std::function<Factor(const std::vector<double>& values)> make_factorizer(SquarePattern pattern);

}  // namespace tmbpy::sparse
