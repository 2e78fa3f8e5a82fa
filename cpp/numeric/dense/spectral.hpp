// LAPACK's decompositions, with the orders and signs that NumPy gives. Where a matrix is not finite or an
// iteration fails, the results are NaN.
#pragma once

#include "numeric/dense/array.hpp"

namespace tmbpy::dense {

// Of the lower triangle. The values ascend. SciPy's default method differs from NumPy's in its signs.
void symmetric_eigen(const Array& a, bool as_scipy, Array& values, Array& vectors);

// `values` has two columns, the real and the imaginary parts. The vectors of a conjugate pair share two
// columns likewise.
void general_eigen(Array a, Array& values, Array& vectors);

// a = u diag(values) vᵀ, with as many descending values as a's shorter side.
void singular_values(Array a, Array& u, Array& values, Array& v);

// a = q r, for a matrix that is not wide. r is square.
void orthogonal_factor(const Array& a, Array& q, Array& r);

// a = q t qᵀ, where t is upper triangular but for a block of two rows at each conjugate pair.
struct Schur {
  explicit Schur(Array a);
  Array q, t;
};

}  // namespace tmbpy::dense
