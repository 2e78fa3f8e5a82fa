#include "numeric/dense/array.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "numeric/dense/blas.hpp"

namespace tmbpy::dense {

double* Array::copy_to(double* to) const { return std::copy(values.begin(), values.end(), to); }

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

Array operator*(double factor, Array a) {
  for (double& value : a.values) value *= factor;
  return a;
}

void add_scaled(Array& a, double factor, const Array& b) {
  for (std::size_t k = 0; k < a.values.size(); ++k) a.values[k] += factor * b.values[k];
}

Array operator+(Array a, const Array& b) {
  add_scaled(a, 1, b);
  return a;
}

Array operator-(Array a, const Array& b) {
  add_scaled(a, -1, b);
  return a;
}

double inner(const Array& a, const Array& b) {
  return std::inner_product(a.values.begin(), a.values.end(), b.values.begin(), 0.0);
}

Array unpack_lower(Index size, const double* packed) {
  Array result(size, size);
  for (Index j = 0; j < size; packed += size - j++) std::copy_n(packed, size - j, &result(j, j));
  return result;
}

Array unpack_symmetric(Index size, const double* packed) {
  Array result = unpack_lower(size, packed);
  mirror(size, result.panel());
  return result;
}

double* pack(const Array& a, double* packed) {
  for (Index j = 0; j < a.rows; ++j) packed = std::copy_n(&a.panel()(j, j), a.rows - j, packed);
  return packed;
}

double* fold(const Array& a, double* packed) {
  for (Index j = 0; j < a.rows; ++j) {
    *packed++ = a(j, j);
    for (Index i = j + 1; i < a.rows; ++i) *packed++ = a(i, j) + a(j, i);
  }
  return packed;
}

LuFactor::LuFactor(Array a) : factors_(std::move(a)), pivots_(factors_.rows) {
  const int size = static_cast<int>(factors_.rows);
  // LAPACK's search for a pivot may pass over a NaN, or fail to return a row at all.
  if (std::all_of(factors_.values.begin(), factors_.values.end(),
                  [](double value) { return std::isfinite(value); })) {
    SerialBlas()->dgetrf(&size, &size, factors_.values.data(), &size, pivots_.data(), &status_);
  } else {
    factors_ = NAN * std::move(factors_);
    status_ = -1;
  }
}

Array LuFactor::solve(Array b, const char* transpose) const {
  if (status_ != 0) return NAN * std::move(b);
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
