// Products, and numpy.linalg over stacks of matrices.
#include "frontends/python/elementwise.hpp"
#include "frontends/python/run.hpp"
#include "record/faults.hpp"
#include "tmbpy/linalg.hpp"

namespace tmbpy::python {
namespace {

using linalg::Matrix;

Dims stack_shape(const Array& stack) {
  if (stack.rank() < 2) to_matrix(stack);
  return {stack.shape.begin(), stack.shape.end() - 2};
}

Dims extended(Dims shape, const Dims& more) {
  for (const Index extent : more) shape.push_back(extent);
  return shape;
}

Dims matrix_shape(const Array& stack) { return {stack.shape.end() - 2, stack.shape.end()}; }

using MatrixMap = std::function<Matrix(const Matrix& a, const Matrix& b)>;

// Fills each matrix of `result` from those in the same place in the operands. `b` may be null.
void fill_stack(const Array& result, const Array& a, const Array* b, const MatrixMap& function) {
  if (result.rank() == 2) {
    const Matrix matrix = function(to_matrix(a), b ? to_matrix(*b) : Matrix());
    const Real* value = matrix.values.data();
    const Array columns_first = transposed(result);
    for (Real& slot : columns_first) slot = *value++;
    return;
  }
  for (Index k = 0; k < result.shape[0]; ++k) {
    poll_interrupt();
    const Array other = b ? subarray(*b, k) : a;
    fill_stack(subarray(result, k), subarray(a, k), b ? &other : nullptr, function);
  }
}

// `a` is a stack of matrices, and `b` one too or a vector.
Array combine(const Array& a, const Array& b, Index rows, const MatrixMap& function) {
  const bool is_vector = b.rank() == 1;
  const Array right = is_vector ? reshaped(b, {b.shape[0], 1}) : b;
  const Dims stack = broadcast_shapes(stack_shape(a), stack_shape(right));
  const Array result(Type::real, extended(stack, {rows, matrix_shape(right)[1]}));
  const Array spread = broadcast_to(right, extended(stack, matrix_shape(right)));
  fill_stack(result, broadcast_to(a, extended(stack, matrix_shape(a))), &spread, function);
  return is_vector ? reshaped(result, extended(stack, {rows})) : result;
}

Index inner_size(const Array& b) { return b.shape[std::max(b.rank() - 2, 0)]; }

// The sums of a product leave out the zeros of either factor, so this guards against what they would hide.
// Entry (i, k) of `zeros` meets entries (k, j) of `other`, and gives (i, j) of `product`.
template <class Zeros, class Other, class Product>
void guard_zeros(Index rows, Index depth, Index columns, Zeros zeros, Other other, Product product) {
  std::vector<bool> row_has_zero(rows), column_has_zero(depth);
  for (Index k = 0; k < depth; ++k) {
    bool may_fail = false;
    for (Index j = 0; j < columns; ++j) may_fail |= can_fail(other(k, j));
    for (Index i = 0; i < rows && may_fail; ++i) {
      if (is_zero(zeros(i, k))) row_has_zero[i] = column_has_zero[k] = true;
    }
  }
  for (Index j = 0; j < columns; ++j) {
    Real hidden = 0;
    for (Index k = 0; k < depth; ++k) {
      if (column_has_zero[k] && std::isfinite(other(k, j).value())) hidden += guarded_product(0, other(k, j));
      for (Index i = 0; i < rows && column_has_zero[k] && !std::isfinite(other(k, j).value()); ++i) {
        if (is_zero(zeros(i, k))) product(i, j) += guarded_product(0, other(k, j));
      }
    }
    for (Index i = 0; i < rows; ++i) {
      if (row_has_zero[i]) product(i, j) = with_guard(product(i, j), RealAccess::guard(hidden));
    }
  }
}

Matrix multiply_guarded(const Matrix& a, const Matrix& b) {
  Matrix product = linalg::multiply(a, b);
  const auto transposed = [](auto& matrix) {
    return [&](Index i, Index j) -> auto& { return matrix(j, i); };
  };
  guard_zeros(a.rows, a.columns, b.columns, std::cref(a), std::cref(b), std::ref(product));
  guard_zeros(b.columns, a.columns, a.rows, transposed(b), transposed(a), transposed(product));
  return product;
}

Array square_stack(const Value& x) {
  Array stack = as_array(x);
  if (stack.rank() >= 2 && matrix_shape(stack)[0] == matrix_shape(stack)[1]) return stack;
  fail(ErrorKind::value, "a square matrix is needed here, but %s has shape %s", name_of(stack).c_str(),
       to_string(stack.shape).c_str());
}

Value solve_with(const char* name, const Value& matrix, const Value& right, const MatrixMap& function) {
  const Array a = square_stack(matrix), b = as_array(right);
  if (b.rank() == 0 || inner_size(b) != matrix_shape(a)[0]) {
    fail(ErrorKind::value, "a matrix of shape %s cannot be solved for the shape %s",
         to_string(a.shape).c_str(), to_string(b.shape).c_str());
  }
  const Applying applying(name);
  return new_array(combine(a, b, inner_size(b), function));
}

Implementation of_square(const char* name, Matrix (*function)(const Matrix&)) {
  return [=](Value* a) {
    const Array stack = square_stack(a[0]), result(Type::real, stack.shape);
    const Applying applying(name);
    fill_stack(result, stack, nullptr, [function](const Matrix& m, const Matrix&) { return function(m); });
    const bool is_matrix = is_like(a[0], Likeness::numpy_matrix);
    return made_like(new_array(result), is_matrix ? Likeness::numpy_matrix : Likeness::array);
  };
}

Value slogdet(Value* a) {
  const Array stack = square_stack(a[0]), pairs(Type::real, extended(stack_shape(stack), {1, 2}));
  const Applying applying("slogdet");
  fill_stack(pairs, stack, nullptr, [](const Matrix& m, const Matrix&) {
    const linalg::SignedLogarithm determinant = linalg::slogdet(m);
    return Matrix(1, 2, {determinant.sign, determinant.log_abs});
  });
  const auto part = [&](int k) { return array_or_scalar(array_of(new_array(pairs)[{Ellipsis, 0, k}])); };
  return new_tuple({part(0), part(1)});
}

const Rows rows = {
    {"numpy.matmul numpy.linalg.matmul", "x1, x2, /", [](Value* a) { return multiply_matrices(a[0], a[1]); }},
    {"numpy.linalg.solve", "a, b", [](Value* a) { return solve_with("solve", a[0], a[1], linalg::solve); }},
    {"internal.solve_triangular", "a, b, lower",
     [](Value* a) {
       return solve_with("solve_triangular", a[0], a[1],
                         [lower = bool(a[2])](const Matrix& m, const Matrix& b) {
                           return linalg::solve_triangular(m, b, lower);
                         });
     }},
    {"numpy.linalg.inv", "a", of_square("inv", linalg::inverse)},
    {"scipy.linalg.inv", "a, *, check_finite=True", of_square("inv", linalg::inverse)},
    {"numpy.linalg.cholesky", "a, /", of_square("cholesky", linalg::cholesky)},
    {"scipy.linalg.expm", "A", of_square("expm", linalg::expm)},
    {"internal.slogdet", "a", slogdet},
};

}  // namespace

Value multiply_matrices(const Value& left, const Value& right) {
  const Array a = as_array(left), b = as_array(right);
  if (a.rank() == 0 || b.rank() == 0 || a.shape[a.rank() - 1] != inner_size(b)) {
    fail(ErrorKind::value, "the shapes %s and %s do not fit in a matrix product", to_string(a.shape).c_str(),
         to_string(b.shape).c_str());
  }
  const Array matrix = a.rank() == 1 ? reshaped(a, {1, a.shape[0]}) : a;
  Array product = combine(matrix, b, matrix_shape(matrix)[0], multiply_guarded);
  if (a.rank() == 1) {
    const Dims kept(product.shape.begin(), product.shape.end() - std::min(b.rank(), 2));
    product = reshaped(product, b.rank() == 1 ? kept : extended(kept, {matrix_shape(b)[1]}));
  }
  const Type dtype = std::max(a.dtype, b.dtype);
  if (dtype == Type::boolean) product = copy_as(product, dtype);
  product.dtype = dtype;
  return array_or_scalar(std::move(product));
}

}  // namespace tmbpy::python
