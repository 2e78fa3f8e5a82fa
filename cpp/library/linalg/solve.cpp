// Solves, inverses and determinants of general square matrices.
#include <algorithm>

#include "library/linalg/node.hpp"
#include "numeric/dense/array.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy::linalg {
namespace {

using dense::Array;

// X = A⁻¹ B, from the entries of A and then of B.
class SolveNode final : public Evaluation {
 public:
  SolveNode(Index size, Index columns) : size_(size), columns_(columns) {}

  void forward(const double* x, double* y) override {
    factor_ = dense::LuFactor(matrix(x));
    solution_ = factor_.solve(right_side(x));
    solution_.copy_to(y);
  }
  void tangent(const double* dx, double* dy) override { change(dx).copy_to(dy); }
  // With G = A⁻ᵀ W, the gradient is -G Xᵀ for A, and G for B.
  void reverse(const double* weights, double* gradient) override {
    const Array g = factor_.solve_transposed({size_, columns_, weights});
    g.copy_to((-1 * g * transposed(solution_)).copy_to(gradient));
  }
  void curvature(const double* weights, const double* dx, double* product) override {
    const Array g = factor_.solve_transposed({size_, columns_, weights});
    const Array dg = -1 * factor_.solve_transposed(transposed(matrix(dx)) * g);
    dg.copy_to((-1 * (dg * transposed(solution_) + g * transposed(change(dx)))).copy_to(product));
  }

 private:
  Array matrix(const double* x) const { return {size_, size_, x}; }
  Array right_side(const double* x) const { return {size_, columns_, x + size_ * size_}; }
  Array change(const double* dx) const { return factor_.solve(right_side(dx) - matrix(dx) * solution_); }

  Index size_, columns_;
  dense::LuFactor factor_;
  Array solution_;
};

// The sign of det A, and log |det A|, whose gradient is A⁻ᵀ.
class DeterminantNode final : public Evaluation {
 public:
  explicit DeterminantNode(Index size) : size_(size) {}

  void forward(const double* x, double* y) override {
    factor_ = dense::LuFactor({size_, size_, x});
    gradient_ = {};
    y[0] = factor_.determinant_sign();
    y[1] = factor_.log_abs_determinant();
  }
  void tangent(const double* dx, double* dy) override {
    dy[0] = 0;
    dy[1] = inner(gradient(), Array{size_, size_, dx});
  }
  void reverse(const double* weights, double* result) override { (weights[1] * gradient()).copy_to(result); }
  void curvature(const double* weights, const double* dx, double* product) override {
    (-weights[1] * gradient() * transposed(Array(size_, size_, dx)) * gradient()).copy_to(product);
  }

 private:
  const Array& gradient() {
    if (gradient_.values.empty()) gradient_ = factor_.solve_transposed(dense::identity(size_));
    return gradient_;
  }

  Index size_;
  dense::LuFactor factor_;
  Array gradient_;
};

Matrix solve_by_node(const Matrix& a, const Matrix& b) {
  return {b.rows, b.columns,
          apply_node<SolveNode>("solve", b.rows * b.columns, joined(a.values, b.values), b.rows, b.columns)};
}

bool is_triangular(const Matrix& a, bool lower) {
  for (Index j = 0; j < a.rows; ++j)
    for (Index i = 0; i < j; ++i)
      if (!is_zero(lower ? a(i, j) : a(j, i))) return false;
  return true;
}

void exchange_rows(Matrix& a, Index first_column, Index upper, Index lower, const Real& mask) {
  if (is_zero(mask)) return;
  for (Index j = first_column; j < a.columns; ++j) {
    const Real above = a(upper, j), below = a(lower, j);
    if (is_zero(above) && is_zero(below)) continue;
    a(upper, j) = where(mask, below, above);
    a(lower, j) = where(mask, above, below);
  }
}

// Gaussian elimination, which leaves `a` upper triangular. Rows are exchanged by masks, so the pivots follow
// the parameters. Returns the sign of the permutation.
Real eliminate(Matrix& a, Matrix& b) {
  Real sign = 1;
  for (Index k = 0; k < a.rows; ++k) {
    poll_interrupt();
    for (Index i = k + 1; i < a.rows; ++i) {
      if (is_zero(a(i, k))) continue;
      const Real larger = less(abs(a(k, k)), abs(a(i, k)));
      exchange_rows(a, k, k, i, larger);
      exchange_rows(b, 0, k, i, larger);
      sign = where(larger, -sign, sign);
    }
    // Below a zero pivot all is zero, and the determinant should be too.
    const Real pivot = where(equal(a(k, k), 0), 1, a(k, k));
    for (Index i = k + 1; i < a.rows; ++i) {
      if (is_zero(a(i, k))) continue;
      const Real multiplier = a(i, k) / pivot;
      for (Index j = k + 1; j < a.columns; ++j) a(i, j) -= multiplier * a(k, j);
      for (Index j = 0; j < b.columns; ++j) b(i, j) -= multiplier * b(k, j);
    }
  }
  return sign;
}

void require_solvable(const Matrix& a, const Matrix& b) {
  require_square(a.rows, a.columns, "a solve");
  if (a.rows != b.rows)
    fail(ErrorKind::value, "cannot solve %td equations for a right-hand side of %td rows", a.rows, b.rows);
}

bool is_random(const Matrix& a) {
  return std::any_of(a.values.begin(), a.values.end(),
                     [](const Real& x) { return x.depends_on_random_effects(); });
}

bool is_mostly_filled(const Matrix& triangle) {
  return 4 * std::count_if(triangle.values.begin(), triangle.values.end(), is_zero) <
         3 * triangle.rows * triangle.rows;
}

}  // namespace

Matrix solve_triangular(const Matrix& a, Matrix b, bool lower) {
  require_solvable(a, b);
  const Index size = a.rows;
  // The engine would expand a dense recursion over random effects into the same inverse, number by number.
  if (size > tiny_size && is_random(b) && allows_node(a.values) && is_mostly_filled(a))
    return multiply(solve_triangular(a, identity(size), lower), b);
  if (size > tiny_size && b.columns > tiny_size && allows_node(a.values) && allows_node(b.values)) {
    Matrix triangle(size, size);
    for (Index j = 0; j < size; ++j)
      for (Index i = lower ? j : 0; i < (lower ? size : j + 1); ++i) triangle(i, j) = a(i, j);
    Matrix result = solve_by_node(triangle, b);
    // The solution's leading zeros are those of the right-hand side.
    for (Index j = 0; j < b.columns; ++j)
      for (Index step = 0; step < size && is_zero(b(lower ? step : size - 1 - step, j)); ++step)
        result(lower ? step : size - 1 - step, j) = 0;
    return result;
  }
  for (Index j = 0; j < b.columns; ++j) {
    for (Index step = 0; step < size; ++step) {
      if (step % 64 == 63) poll_interrupt();
      const Index k = lower ? step : size - 1 - step;
      b(k, j) /= a(k, k);
      if (is_zero(b(k, j))) continue;
      for (Index i = lower ? k + 1 : 0; i < (lower ? size : k); ++i) b(i, j) -= a(i, k) * b(k, j);
    }
  }
  return b;
}

Matrix solve(const Matrix& a, const Matrix& b) {
  require_solvable(a, b);
  for (const bool lower : {true, false})
    if (is_triangular(a, lower)) return solve_triangular(a, b, lower);
  if (b.columns == 0) return b;
  // Exchanges of rows would hide that the solution is linear in b.
  if (is_random(b) && !is_random(a)) return multiply(inverse(a), b);
  if (a.rows > tiny_size && allows_node(a.values) && allows_node(b.values)) return solve_by_node(a, b);
  Matrix upper = a, right = b;
  eliminate(upper, right);
  return solve_triangular(upper, std::move(right), false);
}

Matrix inverse(const Matrix& a) {
  require_square(a.rows, a.columns, "an inverse");
  return by_blocks(a, [](const Matrix& block) { return solve(block, identity(block.rows)); });
}

SignedLogarithm slogdet(const Matrix& a) {
  require_square(a.rows, a.columns, "a determinant");
  SignedLogarithm result{1, 0};
  by_blocks(a, [&](Matrix block) {
    const bool is_reduced = is_triangular(block, true) || is_triangular(block, false);
    if (!is_reduced && block.rows > tiny_size && allows_node(block.values)) {
      const Vector parts = apply_node<DeterminantNode>("determinant", 2, block.values, block.rows);
      result = {result.sign * parts[0], result.log_abs + parts[1]};
      return block;
    }
    Matrix nothing(block.rows, 0);
    if (!is_reduced) result.sign *= eliminate(block, nothing);
    for (Index j = 0; j < block.rows; ++j)
      result = {result.sign * sign(block(j, j)), result.log_abs + log(abs(block(j, j)))};
    return block;
  });
  return result;
}

}  // namespace tmbpy::linalg
