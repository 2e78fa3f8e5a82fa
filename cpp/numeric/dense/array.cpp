#include "numeric/dense/array.hpp"

#include <algorithm>
#include <cmath>

#include "numeric/dense/blas.hpp"

namespace tmbpy::dense {

Array& Array::assign(Index new_rows, Index new_columns, double number) {
  values.assign((rows = new_rows) * (columns = new_columns), number);
  return *this;
}

Array& Array::operator*=(double factor) {
  for (double& value : values) value *= factor;
  return *this;
}

void Array::clear_upper() {
  for (Index j = 0; j < columns; ++j) std::fill_n(&(*this)(0, j), j, 0.0);
}

void add_scaled(Array& a, double factor, const Array& b) {
  for (std::size_t k = 0; k < a.values.size(); ++k) a.values[k] += factor * b.values[k];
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
