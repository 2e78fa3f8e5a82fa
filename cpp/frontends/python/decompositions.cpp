// Decompositions, sparse solvers and transforms, over which the library writes NumPy's and SciPy's spellings.
#include "tmbpy/decompositions.hpp"

#include "frontends/python/complex.hpp"
#include "frontends/python/elementwise.hpp"
#include "frontends/python/run.hpp"
#include "record/guards.hpp"

namespace tmbpy::python {
namespace {

using linalg::Matrix;

Matrix matrix_of(const Value& x) { return to_matrix(as_array(x)); }
Value value_of(Matrix matrix) { return new_array(from_matrix(std::move(matrix))); }
Value spectrum_of(Matrix column) {
  current_run().spectrum_sizes.insert(column.rows);
  return new_array(Array(Type::real, {column.rows}, std::move(column.values)));
}
double setting(const Value& x) { return fixed_value(to_scalar(x).number, "a tolerance"); }

Value symmetric_eigen(Value* a) {
  const auto [values, vectors] = linalg::symmetric_eigen(matrix_of(a[0]), bool(a[1]));
  return new_tuple({spectrum_of(values), value_of(vectors)});
}

Value general_eigen(Value* a) {
  const auto [real, imaginary] = linalg::general_eigen(matrix_of(a[0]), bool(a[1]));
  if (std::all_of(imaginary.values.values.begin(), imaginary.values.values.end(), is_zero))
    return new_tuple({spectrum_of(real.values), value_of(real.vectors)});
  return new_tuple({new_complex(spectrum_of(real.values), spectrum_of(imaginary.values)),
                    new_complex(value_of(real.vectors), value_of(imaginary.vectors))});
}

Value singular_values(Value* a) {
  const auto [u, values, v] = linalg::singular_values(matrix_of(a[0]));
  const auto basis = [&](const Matrix& q) { return a[1] ? linalg::completed(q) : q; };
  return new_tuple({value_of(basis(u)), spectrum_of(values), value_of(linalg::transpose(basis(v)))});
}

Value orthogonal_factors(Value* a) {
  const auto [q, r] = linalg::orthogonal_factors(matrix_of(a[0]));
  return new_tuple({value_of(a[1] ? linalg::completed(q) : q), value_of(r)});
}

Value pseudo_inverse(Value* a) {
  const auto [inverse, rank] = linalg::pseudo_inverse(matrix_of(a[0]), setting(a[1]), setting(a[2]));
  return new_tuple({value_of(inverse), Value(Type::integer, rank, true)});
}

Implementation on_columns(Matrix (*function)(const linalg::SparseMatrix&, const Matrix&)) {
  return [function](Value* a) {
    const Array b = as_array(a[1]);
    const Matrix columns = to_matrix(b.rank() == 1 ? reshaped(b, {b.shape[0], 1}) : b);
    return new_array(reshaped(from_matrix(function(as_sparse(a[0]), columns)), b.shape));
  };
}

// Along the last axis.
Value fourier(Value* a) {
  const Value z = new_complex(real_part(a[0]), imaginary_part(a[0])).call("copy");
  const Array real = as_array(real_part(z)), imaginary = as_array(imaginary_part(z));
  const Dims stack = real.shape.without_last(1), lane = real.shape.last(1);
  Blocks given[] = {{real, stack, lane}, {imaginary, stack, lane}};
  Blocks results[] = {{real, stack, lane}, {imaginary, stack, lane}};
  for (Index k = stack.product(); k > 0; --k) {
    linalg::Vector x = given[0].take(), y = given[1].take();
    linalg::fourier(x, y, bool(a[1]));
    results[0].put(x), results[1].put(y);
  }
  return z;
}

Value nan_where(Value* a) {
  const std::string what(to_text(a[2]));
  return Operands(a, 2).map(Type::real,
                            [&](const Real* x) { return linalg::nan_where(x[0], x[1], what.c_str()); });
}

const Rows rows = {
    {"internal.symmetric_eigen", "a, as_scipy", symmetric_eigen},
    {"internal.general_eigen", "a, wants_vectors", general_eigen},
    {"internal.singular_values", "a, is_full", singular_values},
    {"internal.orthogonal_factors", "a, is_full", orthogonal_factors},
    {"internal.pseudo_inverse", "a, relative, absolute", pseudo_inverse},
    {"scipy.linalg.solve_sylvester", "a, b, q",
     [](Value* a) {
       return value_of(linalg::solve_sylvester(matrix_of(a[0]), matrix_of(a[1]), matrix_of(a[2])));
     }},
    {"internal.sparse_solve", "a, b",
     on_columns([](const linalg::SparseMatrix& a, const Matrix& b) { return linalg::solve(a, b); })},
    {"internal.sparse_log_determinant", "a",
     [](Value* a) { return Value(linalg::slogdet(as_sparse(a[0])).log_abs); }},
    {"internal.expm_multiply", "a, b", on_columns(linalg::expm_multiply)},
    {"internal.fourier", "z, inverse", fourier},
    {"internal.as_recorded", "x", [](Value* a) { return Value(a[0].type, to_scalar(a[0]).number.value()); }},
    {"internal.nan_where", "mask, value, what", nan_where},
};

}  // namespace
}  // namespace tmbpy::python
