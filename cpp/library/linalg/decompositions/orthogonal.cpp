// The QR decomposition.
#include "library/linalg/node.hpp"
#include "library/operations/decompositions.hpp"
#include "tmbpy/decompositions.hpp"

namespace tmbpy::linalg {
namespace {

Matrix columns_of(const Matrix& a, Index first, Index end) {
  return {a.rows, end - first, {a.values.begin() + first * a.rows, a.values.begin() + end * a.rows}};
}

Matrix side_by_side(const Matrix& a, const Matrix& b) {
  return {a.rows, a.columns + b.columns, joined(a.values, b.values)};
}

}  // namespace

OrthogonalFactors orthogonal_factors(const Matrix& a) {
  if (a.values.empty()) return {{a.rows, 0}, {0, a.columns}};
  if (a.rows < a.columns) {
    const auto [q, r] = orthogonal_factors(columns_of(a, 0, a.rows));
    return {q, side_by_side(r, multiply(transpose(q), columns_of(a, a.rows, a.columns)))};
  }
  const auto formula = [](const Expressions& x) {
    const Expressions factors = operations::orthogonal_factor(x[0]);
    return Expressions{factors[0], operations::transposed(factors[1])};
  };
  const Layouts outputs{layout_of(a), Layout::lower(a.columns)};
  const auto parts =
      matrices_of(apply("QR decomposition", {layout_of(a)}, outputs, formula, a.values), outputs);
  return {parts[0], transpose(parts[1])};
}

// Householder's reflections of q are those of the matrix that it came from. With their vectors in Y, their
// product is I - Y T Yᵀ, where T⁻¹ is the upper triangle of YᵀY with half of its diagonal (Puglisi, 1992).
Matrix completed(const Matrix& q) {
  const Index m = q.rows, n = q.columns;
  if (m == n) return q;
  Matrix y = q;
  for (Index k = 0; k < n; ++k) {
    for (Index i = 0; i < k; ++i) y(i, k) = 0;
    const Real side = where(less(0.5, y(k, k)), 1, -1), height = side * (y(k, k) += side);
    for (Index j = k + 1; j < n; ++j) {
      Real share = 0;
      for (Index i = k; i < m; ++i) share += y(i, k) * y(i, j);
      share /= height;
      for (Index i = k; i < m; ++i) y(i, j) -= share * y(i, k);
    }
  }
  const Matrix turned = transpose(y);
  Matrix gram = multiply(turned, y);
  for (Index k = 0; k < n; ++k) gram(k, k) /= -2;
  for (Index j = 0; j < n; ++j)
    for (Index i = 0; i < j; ++i) gram(i, j) = -gram(i, j);
  Matrix rest = multiply(y, solve_triangular(gram, columns_of(turned, n, m), false));
  for (Index j = 0; j < m - n; ++j) rest(n + j, j) += 1;
  return side_by_side(q, rest);
}

}  // namespace tmbpy::linalg
