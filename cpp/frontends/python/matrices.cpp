// Products, and numpy.linalg over stacks of matrices.
#include "frontends/python/elementwise.hpp"
#include "frontends/python/run.hpp"
#include "record/faults.hpp"
#include "tmbpy/decompositions.hpp"

namespace tmbpy::python {
namespace {

using linalg::Matrix;

// Goes through a stack of matrices, which it broadcasts to the shape `stack`.
class Matrices {
 public:
  Matrices(const Array& array, const Dims& stack)
      : shape_(array.shape.last(2)), by_columns_(axes_last(array, {-1, -2}), stack, shape_.reversed()) {}
  Matrix take() { return {shape_[0], shape_[1], by_columns_.take()}; }
  void put(const Matrix& matrix) { by_columns_.put(matrix.values); }

 private:
  Dims shape_;
  Blocks by_columns_;
};

// A vector stands for one row on the left of a product, and for one column on the right.
Array as_rows(const Array& a) { return a.rank() == 1 ? reshaped(a, {1, a.shape[0]}) : a; }
Array as_columns(const Array& b) { return b.rank() == 1 ? reshaped(b, {b.shape[0], 1}) : b; }

Index inner_size(const Dims& right) { return right[std::max(right.size() - 2, 0)]; }

// The shape of a @ b, in which a vector leaves no axis.
Dims product_shape(const Dims& a, const Dims& b) {
  if (a.size() == 0 || b.size() == 0 || a.back() != inner_size(b)) {
    fail(ErrorKind::value, "the shapes %s and %s do not fit in a matrix product", to_string(a).c_str(),
         to_string(b).c_str());
  }
  const auto stack = [](const Dims& shape) { return shape.without_last(std::min(shape.size(), 2)); };
  return broadcast_shapes(stack(a), stack(b)) + a.without_last(1).last(a.size() > 1) + b.last(b.size() > 1);
}

// A product or a solution, for each pair of matrices in the stacks.
Array combine(const Array& a, const Array& b, const std::function<Matrix(Matrix, Matrix)>& function) {
  const Dims shape = product_shape(a.shape, b.shape);
  if (a.rank() <= 2 && b.rank() <= 2) {  // a filter has many such, and views would take most of their time
    Matrix result = function(a.rank() == 1 ? Matrix(1, a.shape[0], elements(a)) : to_matrix(a),
                             b.rank() == 1 ? Matrix(b.shape[0], 1, elements(b)) : to_matrix(b));
    return {Type::real, shape,
            shape.size() < 2 ? std::move(result.values) : linalg::transpose(result).values};
  }
  const Array rows = as_rows(a), columns = as_columns(b),
              result(Type::real, product_shape(rows.shape, columns.shape));
  const Dims stack = result.shape.without_last(2);
  Matrices left(rows, stack), right(columns, stack), results(result, stack);
  for (Index k = stack.product(); k > 0; --k) results.put(function(left.take(), right.take()));
  return reshaped(result, shape);
}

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

// Takes the guards off a matrix, and joins those of each row or each column. The sums of a product would join
// them again at each operation. Empty if there are none.
std::vector<Guard> take_guards(Matrix& a, bool by_rows) {
  std::vector<Guard> guards;
  for (Index j = 0; j < a.columns; ++j) {
    for (Index i = 0; i < a.rows; ++i) {
      const Guard guard = RealAccess::guard(a(i, j));
      if (!guard) continue;
      guards.resize(by_rows ? a.rows : a.columns);
      guards[by_rows ? i : j] = join_guards(guards[by_rows ? i : j], guard);
      RealAccess::marks(a(i, j)) &= RealAccess::random_mark;
    }
  }
  return guards;
}

Matrix multiply_guarded(Matrix a, Matrix b) {
  const std::vector<Guard> of_rows = take_guards(a, true), of_columns = take_guards(b, false);
  Matrix product = linalg::multiply(a, b);
  const auto transposed = [](auto& matrix) {
    return [&](Index i, Index j) -> auto& { return matrix(j, i); };
  };
  const auto has_zeros = [](const Matrix& x) {
    return std::any_of(x.values.begin(), x.values.end(), is_zero);
  };
  if (has_zeros(a)) guard_zeros(a.rows, a.columns, b.columns, std::cref(a), std::cref(b), std::ref(product));
  if (has_zeros(b))
    guard_zeros(b.columns, a.columns, a.rows, transposed(b), transposed(a), transposed(product));
  for (Index j = 0; j < b.columns && of_rows.size() + of_columns.size() > 0; ++j) {
    for (Index i = 0; i < a.rows; ++i) {
      const Guard guard =
          join_guards(of_rows.empty() ? 0 : of_rows[i], of_columns.empty() ? 0 : of_columns[j]);
      product(i, j) = with_guard(product(i, j), guard);
    }
  }
  return product;
}

// Data times a vector, some rows at a time, so that they are Reals only while they are in the cache.
Array multiply_by_blocks(const Input& a, const Array& b) {
  constexpr Index least_rows = 256;
  const Matrix vector = to_matrix(as_columns(b));
  const Index rows = a.shape[0], count = std::max<Index>(rows / least_rows, 1);
  std::vector<Real> product;
  product.reserve(rows);
  for (Index k = 0; k < count; ++k) {
    const Index first = rows * k / count;
    Matrix block(rows * (k + 1) / count - first, a.shape[1]);
    for (Index j = 0; j < block.columns; ++j)
      for (Index i = 0; i < block.rows; ++i) block(i, j) = a.real(first + i + j * rows);
    const linalg::Vector part = multiply_guarded(std::move(block), vector).values;
    product.insert(product.end(), part.begin(), part.end());
  }
  return {Type::real, {rows}, std::move(product)};
}

// One of them is sparse, and the other a vector or a matrix.
Matrix multiply_sparse(const Value& a, const Value& b) {
  const bool is_left = a.type == Type::sparse;
  const linalg::SparseMatrix& sparse = sparse_of(is_left ? a : b);
  const Matrix dense = to_matrix(is_left ? as_columns(as_array(b)) : as_rows(as_array(a)));
  Matrix sums = is_left ? linalg::multiply(sparse, dense) : linalg::multiply(dense, sparse);
  // SciPy multiplies by each stored entry, so a stored zero hides no NaN.
  sparse.for_each_entry([&](Index i, Index j, const Real& value) {
    for (Index n = 0; is_zero(value) && n < (is_left ? sums.columns : sums.rows); ++n)
      (is_left ? sums(i, n) : sums(n, j)) += guarded_product(0, is_left ? dense(j, n) : dense(n, i));
  });
  return sums;
}

Array square_stack(const Value& x) {
  Array stack = as_array(x);
  if (stack.rank() >= 2 && stack.shape.back() == inner_size(stack.shape)) return stack;
  fail(ErrorKind::value, "a square matrix is needed here, but %s has shape %s", name_of(stack).c_str(),
       to_string(stack.shape).c_str());
}

template <class Solve>
Value solve_with(const char* name, const Value* arguments, const Solve& solve) {
  const Array a = square_stack(arguments[0]), b = as_array(arguments[1]);
  if (b.rank() == 0 || inner_size(b.shape) != a.shape.back()) {
    fail(ErrorKind::value, "a matrix of shape %s cannot be solved for the shape %s",
         to_string(a.shape).c_str(), to_string(b.shape).c_str());
  }
  const Applying applying(name);
  return new_array(combine(a, b, solve));
}

Value solve_triangular(Value* a) {
  const auto solve = [lower = bool(a[2])](const Matrix& m, const Matrix& b) {
    return linalg::solve_triangular(m, b, lower);
  };
  return solve_with("solve_triangular", a, solve);
}

Implementation of_square(const char* name, Matrix (*function)(const Matrix&)) {
  return [=](Value* a) {
    const Array given = square_stack(a[0]), result(Type::real, given.shape);
    const Dims stack = given.shape.without_last(2);
    Matrices matrices(given, stack), results(result, stack);
    const Applying applying(name);
    for (Index k = stack.product(); k > 0; --k) results.put(function(matrices.take()));
    const bool is_matrix = is_like(a[0], Likeness::numpy_matrix);
    return made_like(new_array(result), is_matrix ? Likeness::numpy_matrix : Likeness::array);
  };
}

Value determinant(Value* a) {
  const Array given = square_stack(a[0]), results(Type::real, given.shape.without_last(2));
  Matrices matrices(given, results.shape);
  for (Real& result : results) result = linalg::determinant(matrices.take());
  return array_or_scalar(results);
}

Value slogdet(Value* a) {
  const Array given = square_stack(a[0]), signs(Type::real, given.shape.without_last(2)),
              logs(Type::real, signs.shape);
  Matrices matrices(given, signs.shape);
  const Applying applying("slogdet");
  for (Index k = 0; k < signs.size(); ++k) {
    const linalg::SignedLogarithm determinant = linalg::slogdet(matrices.take());
    signs.data[k] = determinant.sign;
    logs.data[k] = determinant.log_abs;
  }
  return new_tuple({array_or_scalar(signs), array_or_scalar(logs)});
}

const Rows rows = {
    {"numpy.matmul numpy.linalg.matmul", "x1, x2, /", [](Value* a) { return multiply_matrices(a[0], a[1]); },
     OnLabels::multiplies},
    {"numpy.linalg.solve", "a, b",
     [](Value* a) {
       return solve_with("solve", a, [](const Matrix& m, const Matrix& b) { return linalg::solve(m, b); });
     },
     OnLabels::pairs},
    {"internal.solve_triangular", "a, b, lower", solve_triangular},
    {"numpy.linalg.inv", "a", of_square("inv", linalg::inverse)},
    {"scipy.linalg.inv", "a, *, check_finite=True", of_square("inv", linalg::inverse)},
    {"numpy.linalg.cholesky", "a, /", of_square("cholesky", linalg::cholesky)},
    {"scipy.linalg.expm", "A", of_square("expm", linalg::expm)},
    {"scipy.linalg.sqrtm", "A", of_square("sqrtm", linalg::sqrtm)},
    {"scipy.linalg.logm", "A", of_square("logm", linalg::logm)},
    {"numpy.linalg.det scipy.linalg.det", "a", determinant, OnLabels::drops},
    {"internal.slogdet", "a", slogdet},
};

}  // namespace

Value multiply_matrices(const Value& left, const Value& right) {
  if (left.type == Type::sparse && right.type == Type::sparse)
    return new_sparse(linalg::multiply(sparse_of(left), sparse_of(right)));
  if (left.type == Type::sparse || right.type == Type::sparse) {
    const Dims shape = product_shape(shape_of(left), shape_of(right));
    return new_array(reshaped(from_matrix(multiply_sparse(left, right)), shape));
  }
  const Array b = as_array(right);
  if (const Input* data = unread_matrix(left); data && b.shape == Dims{data->shape[1]})
    return new_array(multiply_by_blocks(*data, b));
  const Array a = as_array(left);
  Array product = combine(a, b, multiply_guarded);
  const Type dtype = std::max(a.dtype, b.dtype);
  if (dtype == Type::boolean) product = copy_as(product, dtype);
  product.dtype = dtype;
  return array_or_scalar(std::move(product));
}

}  // namespace tmbpy::python
