#include "numeric/dense/array.hpp"

#include <algorithm>
#include <cmath>

#include "numeric/dense/blas.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy::dense {
namespace {

// Up to this size, plain loops are done before LAPACK has packed its operands.
constexpr Index largest_by_loops = 8;

}  // namespace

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

Array Array::transposed() const {
  Array result(columns, rows);
  kernels().transpose(rows, columns, panel(), result.panel());
  return result;
}

bool Array::is_finite() const {
  return std::all_of(values.begin(), values.end(), [](double value) { return std::isfinite(value); });
}

double Array::largest_entry() const {
  double largest = 0;
  for (const double value : values) largest = std::max(largest, std::abs(value));
  return largest;
}

double Array::largest_column_sum() const {
  double largest = 0;
  for (Index j = 0; j < columns; ++j) {
    double sum = 0;
    for (Index i = 0; i < rows; ++i) sum += std::abs((*this)(i, j));
    largest = std::max(largest, sum);
  }
  return largest;
}

Array operator*(const Array& a, const Array& b) {
  Array product(a.rows, b.columns);
  add_product({a.rows, b.columns, a.columns, 1, a.panel(), view(b.panel())}, product.panel());
  return product;
}

void add_scaled(Array& a, double factor, const Array& b) {
  for (std::size_t k = 0; k < a.values.size(); ++k) a.values[k] += factor * b.values[k];
}

LuFactor::LuFactor(Array a) : factors_(std::move(a)), pivots_(factors_.rows) {
  // LAPACK's search for a pivot may pass over a NaN, or fail to return a row at all.
  if (!factors_.is_finite()) {
    factors_ *= NAN;
    sign_ = NAN;
    return;
  }
  factors_.rows <= largest_by_loops ? factor_by_loops() : factor_by_lapack();
  for (Index j = 0; j < factors_.rows && sign_ != 0; ++j) {
    if ((factors_(j, j) < 0) != (pivots_[j] != j + 1)) sign_ = -sign_;
    if (factors_(j, j) == 0) sign_ = 0;
  }
}

void LuFactor::factor_by_loops() {
  Array& a = factors_;
  for (Index k = 0; k < a.rows; ++k) {
    Index pivot = k;
    for (Index i = k + 1; i < a.rows; ++i)
      if (std::abs(a(i, k)) > std::abs(a(pivot, k))) pivot = i;
    pivots_[k] = static_cast<int>(pivot) + 1;
    if (a(pivot, k) == 0) continue;
    for (Index j = 0; j < a.rows && pivot != k; ++j) std::swap(a(k, j), a(pivot, j));
    for (Index i = k + 1; i < a.rows; ++i) {
      const double multiplier = a(i, k) /= a(k, k);
      for (Index j = k + 1; j < a.rows; ++j) a(i, j) -= multiplier * a(k, j);
    }
  }
}

void LuFactor::factor_by_lapack() {
  const SerialBlas blas;
  const Index size = factors_.rows;
  for (Index first = 0, end; first < size; first = end) {
    end = piece_end(first, size);
    int status = 0;
    blas->dgetrf(size - first, end - first, &factors_(first, first), size, &pivots_[first], status);
    for (Index j = first; j < end; ++j) pivots_[j] += first;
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

// A⁻¹ = U⁻¹ L⁻¹ P and A⁻ᵀ = Pᵀ L⁻ᵀ U⁻ᵀ. Each step takes a row of b, whose entries do not wait for each other.
void LuFactor::solve_by_loops(Array& b, bool transposed) const {
  const Index size = b.rows;
  const View factors = transposed ? view(factors_.panel()).transposed() : view(factors_.panel());
  double *const begin = b.values.data(), *const end = begin + b.values.size();
  const auto exchange = [&](Index k) {
    for (double* x = begin; x != end && pivots_[k] != k + 1; x += size) std::swap(x[k], x[pivots_[k] - 1]);
  };
  // Takes the solved rows [first, last) out of row i.
  const auto substitute = [&](Index i, Index first, Index last, bool has_diagonal) {
    for (double* x = begin; x != end; x += size) {
      double rest = x[i];
      for (Index k = first; k < last; ++k) rest -= factors(i, k) * x[k];
      x[i] = has_diagonal ? rest / factors(i, i) : rest;
    }
  };
  for (Index k = 0; k < size && !transposed; ++k) exchange(k);
  for (Index i = 0; i < size; ++i) substitute(i, 0, i, transposed);
  for (Index i = size; i-- > 0;) substitute(i, i + 1, size, !transposed);
  for (Index k = size; k-- > 0 && transposed;) exchange(k);
}

Array LuFactor::solve(Array b, bool transposed) const {
  if (std::abs(sign_) != 1) return b *= NAN;
  if (std::max(b.rows, b.columns) <= largest_by_loops) {
    solve_by_loops(b, transposed);
    return b;
  }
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
