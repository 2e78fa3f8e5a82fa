// Functions of a square matrix, and Sylvester's equation.
#include <algorithm>

#include "library/linalg/node.hpp"
#include "library/operations/decompositions.hpp"
#include "tmbpy/decompositions.hpp"
#include "tmbpy/error.hpp"
#include "tmbpy/function.hpp"

namespace tmbpy::linalg {
namespace {

Matrix function_of(const Matrix& a, const char* name, Expression (*operation)(Expression),
                   Real (*of_number)(const Real&), const char* cause) {
  require_square(a.rows, a.columns, name);
  return by_blocks(a, [&](const Matrix& block) -> Matrix {
    if (block.rows == 1) return {1, 1, {of_number(block(0, 0))}};
    const auto formula = [=](const Expressions& x) { return Expressions{operation(x[0])}; };
    const Layouts square{layout_of(block)};
    return {block.rows, block.rows, apply(name, square, square, formula, block.values, cause)};
  });
}

// By expansion along the columns from `column` on, among the rows whose bits are set.
Real expanded(const Matrix& a, Index column = 0, unsigned rows = ~0u) {
  if (column == a.columns) return 1;
  Real sum = 0;
  double sign = -1;
  for (Index i = 0; i < a.rows; ++i)
    if (rows >> i & 1) sum += (sign = -sign) * a(i, column) * expanded(a, column + 1, rows ^ 1u << i);
  return sum;
}

// x, through which no derivative passes.
Real held(const Real& x) {
  static const Function function{
      "det",
      1,
      [](const Block& block) { std::copy_n(block.arguments[0], block.count, block.partials[0]); },
      ~1u,
      Piece::smooth,
      0.5};
  return apply(function, x);
}

// An expansion has every derivative, but pivoting keeps more digits of the value.
Real small_determinant(const Matrix& a) {
  if (a.rows <= 2 && !is_constant(a.values)) return expanded(a);
  const auto [sign, log_abs] = slogdet(a);
  if (is_constant(a.values)) return sign * exp(log_abs);
  const Real polynomial = expanded(a);
  return polynomial + held(sign * exp(log_abs) - polynomial);
}

}  // namespace

Matrix sqrtm(const Matrix& a) {
  return function_of(a, "a square root", operations::square_root, ad::sqrt,
                     "the square root of a matrix that has no real one");
}

Matrix logm(const Matrix& a) {
  return function_of(a, "a logarithm", operations::logarithm, ad::log,
                     "the logarithm of a matrix with an eigenvalue that is 0 or negative");
}

Matrix solve_sylvester(const Matrix& a, const Matrix& b, const Matrix& c) {
  for (const Matrix* side : {&a, &b}) require_square(side->rows, side->columns, "Sylvester's equation");
  if (c.rows != a.rows || c.columns != b.rows) {
    fail(ErrorKind::value, "the right-hand side must have shape (%td, %td), not (%td, %td)", a.rows, b.rows,
         c.rows, c.columns);
  }
  if (c.values.size() <= tiny_size) {
    Matrix system = kronecker(identity(b.rows), a);
    const Matrix right = kronecker(transpose(b), identity(a.rows));
    for (std::size_t k = 0; k < system.values.size(); ++k) system.values[k] += right.values[k];
    return {c.rows, c.columns, solve(system, {system.rows, 1, c.values}).values};
  }
  const auto formula = [](const Expressions& x) {
    return Expressions{operations::solve_sylvester(x[0], x[1], x[2])};
  };
  return {c.rows, c.columns,
          apply("Sylvester's equation", {layout_of(a), layout_of(b), layout_of(c)}, {layout_of(c)}, formula,
                joined(joined(a.values, transpose(b).values), c.values), singular_solve)};
}

Real determinant(const Matrix& a) {
  require_square(a.rows, a.columns, "a determinant");
  if (is_constant(a.values)) return small_determinant(a);
  Real product = 1;
  by_blocks(a, [&](const Matrix& block) {
    if (block.rows <= tiny_size) return product *= small_determinant(block), block;
    const auto formula = [](const Expressions& x) { return operations::reduced_determinant(x[0]); };
    const Layouts outputs{{}, {}, {operations::rest_size, operations::rest_size}};
    const auto parts = matrices_of(
        apply("reduced determinant", {layout_of(block)}, outputs, formula, block.values), outputs);
    product *= parts[0](0, 0) * exp(parts[1](0, 0)) * small_determinant(parts[2]);
    return block;
  });
  return product;
}

}  // namespace tmbpy::linalg
