#include "numeric/dense/array.hpp"

#include <algorithm>
#include <cmath>

#include "numeric/dense/blas.hpp"
#include "tmbpy/error.hpp"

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
  // LAPACK's search for a pivot may pass over a NaN, or fail to return a row at all.
  if (!std::all_of(factors_.values.begin(), factors_.values.end(),
                   [](double value) { return std::isfinite(value); })) {
    factors_ *= NAN;
    sign_ = NAN;
    return;
  }
  const SerialBlas blas;
  const Index size = factors_.rows;
  for (Index first = 0, end; first < size; first = end) {
    end = piece_end(first, size);
    int status = 0;
    blas->dgetrf(size - first, end - first, &factors_(first, first), size, &pivots_[first], status);
    if (status != 0) sign_ = 0;
    for (Index j = first; j < end; ++j) {
      pivots_[j] += first;
      if (sign_ != 0 && (factors_(j, j) < 0) != (pivots_[j] != j + 1)) sign_ = -sign_;
    }
    if (first > 0) blas->dlaswp(first, &factors_(0, 0), size, first + 1, end, pivots_.data(), 1);
    if (end == size) break;
    poll_interrupt();
    blas->dlaswp(size - end, &factors_(0, end), size, first + 1, end, pivots_.data(), 1);
    blas->dtrsm("L", "L", "N", "U", end - first, size - end, 1, &factors_(first, first), size,
                &factors_(first, end), size);
    blas->dgemm("N", "N", size - end, size - end, end - first, -1, &factors_(end, first), size,
                &factors_(first, end), size, 1, &factors_(end, end), size);
  }
}

// Between pieces of the columns the work may be interrupted.
Index LuFactor::piece_end(Index first, Index columns) const {
  // A matrix of this size takes a tenth of a second. Pieces of this width keep the library at its full speed.
  constexpr Index largest_whole = 1500, piece_width = 256;
  return factors_.rows <= largest_whole ? columns : std::min(first + piece_width, columns);
}

Array LuFactor::solve(Array b, bool transposed) const {
  if (std::abs(sign_) != 1) return b *= NAN;
  for (Index first = 0, end; first < b.columns; first = end) {
    end = piece_end(first, b.columns);
    poll_interrupt();
    int status = 0;
    SerialBlas()->dgetrs(transposed ? "T" : "N", b.rows, end - first, factors_.values.data(), b.rows,
                         pivots_.data(), &b(0, first), b.rows, status);
  }
  return b;
}

double LuFactor::log_abs_determinant() const {
  double sum = 0;
  for (Index j = 0; j < factors_.rows; ++j) sum += std::log(std::abs(factors_(j, j)));
  return sum;
}

}  // namespace tmbpy::dense
