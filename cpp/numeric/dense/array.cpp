#include "numeric/dense/array.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "numeric/dense/blas.hpp"

namespace tmbpy::dense {

Array& Array::operator*=(double factor) {
  for (double& value : values) value *= factor;
  return *this;
}

void Array::clear_upper() {
  for (Index j = 0; j < columns; ++j) std::fill_n(&(*this)(0, j), j, 0.0);
}

Array identity(Index size) {
  Array result(size, size);
  for (Index j = 0; j < size; ++j) result(j, j) = 1;
  return result;
}

Array transposed(const Array& a) {
  Array result(a.columns, a.rows);
  kernels().transpose(a.rows, a.columns, a.panel(), result.panel());
  return result;
}

Array operator*(const Array& a, const Array& b) {
  Array result(a.rows, b.columns);
  if (!result.values.empty())
    add_product({a.rows, b.columns, a.columns, 1, a.panel(), view(b.panel())}, result.panel());
  return result;
}

Array symmetric_product(const Array& a, const Array& b) {
  // Narrow strips waste less above the diagonal, but BLAS packs `a` afresh for each.
  const Index width = a.rows < 500 ? 48 : 192;
  Array result(a.rows, a.rows);
  for (Index j = 0; j < a.rows; j += width) {
    add_product({a.rows - j, std::min(width, a.rows - j), a.columns, 1, a.panel().from(j, 0),
                 view(b.panel().from(0, j))},
                result.panel().from(j, j));
  }
  mirror(a.rows, result.panel());
  return result;
}

void add_scaled(Array& a, double factor, const Array& b) {
  for (std::size_t k = 0; k < a.values.size(); ++k) a.values[k] += factor * b.values[k];
}

double inner(const Array& a, const Array& b) {
  return std::inner_product(a.values.begin(), a.values.end(), b.values.begin(), 0.0);
}

Array cholesky(Array a) {
  if (factor_columns(a.rows, a.rows, a.panel()) < a.rows) return a *= NAN;
  a.clear_upper();
  return a;
}

LuFactor::LuFactor(Array a) : factors_(std::move(a)), pivots_(factors_.rows) {
  const int size = static_cast<int>(factors_.rows);
  // LAPACK's search for a pivot may pass over a NaN, or fail to return a row at all.
  if (std::all_of(factors_.values.begin(), factors_.values.end(),
                  [](double value) { return std::isfinite(value); })) {
    SerialBlas()->dgetrf(&size, &size, factors_.values.data(), &size, pivots_.data(), &status_);
  } else {
    factors_ *= NAN;
    status_ = -1;
  }
}

Array LuFactor::solve(Array b, const char* transpose) const {
  if (status_ != 0) return b *= NAN;
  const int size = static_cast<int>(b.rows), columns = static_cast<int>(b.columns);
  int status = 0;
  SerialBlas()->dgetrs(transpose, &size, &columns, factors_.values.data(), &size, pivots_.data(),
                       b.values.data(), &size, &status);
  return b;
}

double LuFactor::determinant_sign() const {
  if (status_ != 0) return status_ > 0 ? 0 : NAN;
  bool negative = false;
  for (Index j = 0; j < factors_.rows; ++j) negative ^= (factors_(j, j) < 0) != (pivots_[j] != j + 1);
  return negative ? -1 : 1;
}

double LuFactor::log_abs_determinant() const {
  double sum = 0;
  for (Index j = 0; j < factors_.rows; ++j) sum += std::log(std::abs(factors_(j, j)));
  return sum;
}

}  // namespace tmbpy::dense
