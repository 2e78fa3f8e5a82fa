#include "tmb/kernels.hpp"

#include <algorithm>

#include "library/linalg/node.hpp"

namespace tmbpy::tmb {
namespace {

using linalg::Matrix;

// Up to this size scalar code is better, since the subjects of a model share much of it.
constexpr Index scalar_size = 4 * linalg::small_size;

Real& entry(const Strided& a, Index i, Index j) {
  return const_cast<Real&>(a.first[i * a.row_step + j * a.column_step]);
}

Matrix copy_of(const Strided& a) {
  Matrix copy(a.rows, a.columns);
  for (Index j = 0; j < a.columns; ++j)
    for (Index i = 0; i < a.rows; ++i) copy(i, j) = entry(a, i, j);
  return copy;
}

// As scalar code, which leaves out the other half of the work.
Matrix triangle_of_product(const Strided& a, const Strided& b, bool is_lower) {
  const linalg::SparseMatrix left = linalg::to_sparse(copy_of(a));
  Matrix product(a.rows, b.columns);
  linalg::to_sparse(copy_of(b)).for_each_entry([&](Index k, Index j, const Real& right) {
    for (Index p = left.starts[k]; p < left.starts[k + 1]; ++p)
      if (const Index i = left.indices[p]; is_lower ? i >= j : i <= j)
        product(i, j) += left.values[p] * right;
  });
  return product;
}

}  // namespace

void divide_by_triangle(Strided a, Strided b, bool is_lower, bool is_unit) {
  Matrix triangle(a.rows, a.rows);
  for (Index j = 0; j < a.rows; ++j) {
    for (Index i = is_lower ? j : 0; i < (is_lower ? a.rows : j + 1); ++i)
      triangle(i, j) = is_unit && i == j ? 1 : entry(a, i, j);
  }
  const Index width = a.rows > scalar_size ? b.columns : 1;
  for (Index first = 0; first < b.columns; first += width) {
    const Strided part{b.first + first * b.column_step, b.rows, width, b.row_step, b.column_step};
    const Matrix x = linalg::solve_triangular(triangle, copy_of(part), is_lower);
    for (Index j = 0; j < width; ++j)
      for (Index i = 0; i < b.rows; ++i) entry(part, i, j) = x(i, j);
  }
}

void add_to_triangle(Strided sum, const Real& factor, Strided a, Strided b, bool is_lower) {
  const bool may_repay_node = std::min(a.rows, a.columns) > scalar_size;
  const Matrix product =
      may_repay_node ? linalg::multiply(copy_of(a), copy_of(b)) : triangle_of_product(a, b, is_lower);
  for (Index j = 0; j < sum.rows; ++j) {
    for (Index i = is_lower ? j : 0; i < (is_lower ? sum.rows : j + 1); ++i)
      if (!is_zero(product(i, j))) entry(sum, i, j) += factor * product(i, j);
  }
}

}  // namespace tmbpy::tmb
