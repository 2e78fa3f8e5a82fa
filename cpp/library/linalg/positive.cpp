// Factors and inverses of dense positive definite matrices.
#include "library/linalg/node.hpp"
#include "record/pivots.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy::linalg {
namespace {

Matrix unpacked(Index size, const Vector& packed) {
  return std::move(matrices_of(packed, {Layout::lower(size)})[0]);
}

Matrix scalar_cholesky(const Matrix& a) {
  Matrix factor = unpacked(a.rows, packed_lower(a));
  for (Index j = 0; j < a.rows; ++j) {
    poll_interrupt();
    for (Index k = 0; k < j; ++k) {
      if (is_zero(factor(j, k))) continue;
      for (Index i = j; i < a.rows; ++i) factor(i, j) -= factor(i, k) * factor(j, k);
    }
    const bool is_indefinite = factor(j, j).value() <= 0;
    factor(j, j) = blamed(pivot_root(factor(j, j)), is_indefinite, indefinite_factor);
    for (Index i = j + 1; i < a.rows; ++i)
      factor(i, j) = blamed(factor(i, j) / factor(j, j), is_indefinite, indefinite_factor);
  }
  return factor;
}

}  // namespace

Matrix cholesky(const Matrix& a) {
  require_square(a.rows, a.columns, "a Cholesky factor");
  return by_blocks(a, [](const Matrix& block) {
    if (block.rows <= small_size || !repays_node(block) || factorization_work(block) <= 1)
      return scalar_cholesky(block);
    const Layouts triangle{Layout::lower(block.rows)};
    const auto formula = [](const Expressions& x) { return Expressions{operations::cholesky(x[0])}; };
    return unpacked(block.rows, apply("Cholesky factor", triangle, triangle, formula, packed_lower(block),
                                      indefinite_factor));
  });
}

PositiveInverse positive_inverse(const Matrix& a) {
  require_square(a.rows, a.columns, "an inverse");
  Real log_determinant = 0;
  Matrix inverse = by_blocks(a, [&](const Matrix& block) {
    const Index size = block.rows;
    if (repays_node(block) && size > small_size) {
      const auto formula = [](const Expressions& x) { return operations::positive_inverse(x[0]); };
      const Vector outputs =
          apply("positive definite inverse", {Layout::lower(size)}, {Layout::lower(size), {}}, formula,
                packed_lower(block), indefinite_factor);
      log_determinant += outputs.back();
      return symmetric_from_lower(unpacked(size, outputs));
    }
    const Matrix factor = scalar_cholesky(block), root = solve_triangular(factor, identity(size), true);
    for (Index j = 0; j < size; ++j) log_determinant += 2 * log(factor(j, j));
    return multiply(transpose(root), root);
  });
  return {std::move(inverse), log_determinant};
}

}  // namespace tmbpy::linalg
