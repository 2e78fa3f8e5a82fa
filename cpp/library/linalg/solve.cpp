// Solves, inverses, determinants and exponentials of general square matrices.
#include <algorithm>

#include "library/linalg/node.hpp"
#include "record/faults.hpp"
#include "record/pivots.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy::linalg {
namespace {

using operations::transposed;

// Scalar code exchanges rows by masks, which makes it several times as long.
bool repays_lu_node(const Matrix& a) {
  constexpr double pivoting_cost = 2.5;
  constexpr Index most_scalar_rows = 6;
  return a.rows > (is_constant(a.values) ? tiny_size : most_scalar_rows) &&
         repays_node(is_random(a.values), pivoting_cost * factorization_work(a));
}

Matrix solve_by_node(const Matrix& a, const Matrix& b) {
  const auto formula = [](const Expressions& x) { return Expressions{operations::solve(x[0], x[1])}; };
  return {b.rows, b.columns,
          apply("solve", {layout_of(a), layout_of(b)}, {layout_of(b)}, formula, joined(a.values, b.values),
                singular_solve)};
}

Matrix solve_triangular_by_node(const Matrix& a, const Matrix& b, bool lower) {
  const auto divide = lower ? operations::divide_by_transposed : operations::divide_by_lower;
  const auto formula = [divide](const Expressions& x) {
    return Expressions{transposed(divide(transposed(x[1]), x[0]))};
  };
  Matrix result(b.rows, b.columns,
                apply(lower ? "lower triangular solve" : "upper triangular solve",
                      {Layout::lower(a.rows), layout_of(b)}, {layout_of(b)}, formula,
                      joined(packed_lower(lower ? a : transpose(a)), b.values), singular_solve));
  // The solution's leading zeros are those of the right-hand side.
  const auto row = [&](Index step) { return lower ? step : a.rows - 1 - step; };
  for (Index j = 0; j < b.columns; ++j)
    for (Index step = 0; step < a.rows && is_zero(b(row(step), j)); ++step) result(row(step), j) = 0;
  return result;
}

// One node would tie the random effects of all the parts to each other.
Matrix solve_by_parts(const Matrix& a, Matrix b, const sparse::Lists<Index>& parts) {
  for (Index part = 0; part < parts.size(); ++part) {
    const sparse::Span<Index> rows = parts[part];
    Matrix x(rows.size(), b.columns);
    layout_of(x).for_each_entry([&](Index i, Index j) { x(i, j) = b(rows[i], j); });
    x = solve(diagonal_block(a, rows), x);
    layout_of(x).for_each_entry([&](Index i, Index j) { b(rows[i], j) = x(i, j); });
  }
  return b;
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

// Takes the guards off a matrix whose entries are about to be mixed, which would record a sum of guards
// beside each operation.
Guard take_guards(Matrix& a) {
  const Guard guard = join_guards(a.values.data(), static_cast<Index>(a.values.size()));
  for (Real& x : a.values)
    if (RealAccess::guard(x)) RealAccess::marks(x) &= RealAccess::random_mark;
  return guard;
}

// Gaussian elimination, which leaves `a` upper triangular. Rows are exchanged by masks, so the pivots follow
// the parameters. Returns the sign of the permutation.
Real eliminate(Matrix& a, Matrix& b) {
  Real sign = 1;
  for (Index k = 0; k < a.rows; ++k) {
    poll_interrupt();
    for (Index i = k + 1; i < a.rows; ++i) {
      if (is_zero(a(i, k))) continue;
      const Real larger = outweighs(a(i, k), a(k, k));
      exchange_rows(a, k, k, i, larger);
      exchange_rows(b, 0, k, i, larger);
      sign = where(larger, -sign, sign);
    }
    // Below a zero pivot all is zero, and the determinant should be too.
    const Real pivot = where(outweighs(a(k, k), 0), a(k, k), 1);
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

bool is_mostly_filled(const Matrix& triangle) {
  constexpr double most_zeros = 0.75;  // the empty half of the matrix, and half of the triangle
  const Vector& values = triangle.values;
  return std::count_if(values.begin(), values.end(), is_zero) < most_zeros * values.size();
}

}  // namespace

Matrix solve_triangular(const Matrix& a, Matrix b, bool lower) {
  require_solvable(a, b);
  const Index size = a.rows;
  const bool has_random_matrix = is_random(a.values), is_affine = is_random(b.values) && !has_random_matrix;
  // The engine would expand a dense recursion over random effects into the same inverse, number by number.
  if (size > tiny_size && is_affine && is_mostly_filled(a))
    return multiply(solve_triangular(a, identity(size), lower), b);
  const double work = static_cast<double>(size * b.columns) / static_cast<double>(size + 2 * b.columns);
  if (size > small_size && b.columns > tiny_size && !is_affine &&
      repays_node(has_random_matrix, is_mostly_filled(a) ? work : 0))
    return solve_triangular_by_node(a, b, lower);
  for (Index j = 0; j < b.columns; ++j) {
    for (Index step = 0; step < size; ++step) {
      if (step % 64 == 63) poll_interrupt();
      const Index k = lower ? step : size - 1 - step;
      b(k, j) = blamed(b(k, j) / a(k, k), a(k, k).value() == 0, singular_solve);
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
  if (is_random(b.values) && !is_random(a.values)) return multiply(inverse(a), b);
  if (repays_lu_node(a)) {
    const sparse::Lists<Index> parts = connected_parts(a);
    return parts.size() > 1 && is_random(a.values) ? solve_by_parts(a, b, parts) : solve_by_node(a, b);
  }
  Matrix upper = a, right = b;
  const Guard guard = take_guards(upper);
  eliminate(upper, right);
  Matrix x = solve_triangular(upper, std::move(right), false);
  for (Real& entry : x.values) entry = with_guard(entry, guard);
  return x;
}

Matrix inverse(const Matrix& a) {
  require_square(a.rows, a.columns, "an inverse");
  return by_blocks(a, [](const Matrix& block) {
    if (!repays_inversion(block) || is_triangular(block, true) || is_triangular(block, false))
      return solve(block, identity(block.rows));
    Vector results = apply_inversion(block, singular_solve);
    results.resize(block.values.size());
    return Matrix(block.rows, block.rows, std::move(results));
  });
}

SignedLogarithm slogdet(const Matrix& a) {
  require_square(a.rows, a.columns, "a determinant");
  SignedLogarithm result{1, 0};
  by_blocks(a, [&](Matrix block) {
    const bool is_reduced = is_triangular(block, true) || is_triangular(block, false);
    if (!is_reduced && repays_inversion(block)) {
      const Vector results = apply_inversion(block, singular_determinant);
      result = {result.sign * results.back(), result.log_abs + results.end()[-2]};
      return block;
    }
    if (!is_reduced && repays_lu_node(block)) {
      const auto formula = [](const Expressions& x) { return operations::determinant(x[0]); };
      const Vector parts =
          apply("determinant", {layout_of(block)}, Layouts(2), formula, block.values, singular_determinant);
      result = {result.sign * parts[0], result.log_abs + parts[1]};
      return block;
    }
    Matrix nothing(block.rows, 0);
    if (!is_reduced) {
      const Guard guard = take_guards(block);
      result = {with_guard(result.sign, guard) * eliminate(block, nothing),
                with_guard(result.log_abs, guard)};
    }
    for (Index j = 0; j < block.rows; ++j) {
      result.sign *= sign(block(j, j));
      result.log_abs += blamed(log(abs(block(j, j))), block(j, j).value() == 0, singular_determinant);
    }
    return block;
  });
  return result;
}

Matrix expm(const Matrix& a) {
  require_square(a.rows, a.columns, "a matrix exponential");
  return by_blocks(a, [](const Matrix& block) -> Matrix {
    if (block.rows == 1) return {1, 1, {exp(block(0, 0))}};
    const auto formula = [](const Expressions& x) { return Expressions{operations::exponential(x[0])}; };
    const Layouts square{layout_of(block)};
    return {block.rows, block.rows, apply("matrix exponential", square, square, formula, block.values)};
  });
}

}  // namespace tmbpy::linalg
