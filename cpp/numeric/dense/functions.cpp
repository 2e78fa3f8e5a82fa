#include "numeric/dense/functions.hpp"

#include <cfloat>
#include <cmath>
#include <complex>

#include "numeric/dense/blas.hpp"

namespace tmbpy::dense {
namespace {

void add_to_diagonal(Array& a, double number) {
  for (Index j = 0; j < a.rows; ++j) a(j, j) += number;
}

void place(Array& a, Index top, Index left, const Array& block) {
  for (Index j = 0; j < block.columns; ++j)
    for (Index i = 0; i < block.rows; ++i) a(top + i, left + j) = block(i, j);
}

Array corner(const Array& a, Index top, Index left, Index size) {
  Array block(size, size);
  for (Index j = 0; j < size; ++j)
    for (Index i = 0; i < size; ++i) block(i, j) = a(top + i, left + j);
  return block;
}

// Takes the root of the rows and columns [first, end) of a Schur form, in place. The roots X and Y of its
// halves leave X Z + Z Y to be solved for the corner Z (Deadman, Higham and Ralha, 2013).
void take_root(Array& t, Index first, Index end) {
  if (end - first == 1) return void(t(first, first) = std::sqrt(t(first, first)));
  Index middle = (first + end) / 2;
  if (t(middle, middle - 1) != 0 && ++middle == end) {
    double &above = t(first, first + 1), &below = t(first + 1, first);
    const double real = std::sqrt(std::complex(t(first, first), std::sqrt(-above * below))).real();
    t(first, first) = t(first + 1, first + 1) = real;
    above /= 2 * real, below /= 2 * real;
    return;
  }
  take_root(t, first, middle);
  take_root(t, middle, end);
  double scale = 1;
  int status = 0;
  SerialBlas()->dtrsyl("N", "N", 1, middle - first, end - middle, &t(first, first), t.rows,
                       &t(middle, middle), t.rows, &t(first, middle), t.rows, scale, status);
  if (scale != 1) t *= NAN;
}

// The Gauss-Legendre rule of 8 points on [-1, 1]. For log(I + X) = ∫ (I + t X)⁻¹ X dt it errs by less than
// rounding, once ‖X‖ is at most a quarter (Higham, 2008).
constexpr double gauss[][2] = {{0.18343464249564980494, 0.36268378337836198297},
                               {0.52553240991632898582, 0.31370664587788728734},
                               {0.79666647741362673959, 0.22238103445337447054},
                               {0.96028985649753623168, 0.10122853629037625915}};

}  // namespace

Array solve_sylvester(const Schur& a, const Schur& b, const Array& c, bool transposed) {
  Array x = a.q.transposed() * c * b.q;
  double scale = 1;
  int status = !x.is_finite();
  if (status == 0) {
    SerialBlas()->dtrsyl(transposed ? "T" : "N", transposed ? "N" : "T", 1, x.rows, x.columns,
                         a.t.values.data(), x.rows, b.t.values.data(), x.columns, x.data(), x.rows, scale,
                         status);
  }
  return a.q * (x *= status == 0 ? 1 / scale : NAN) * b.q.transposed();
}

Array square_root(const Array& a) {
  Schur form(a);
  // Rounding must not spoil the zero eigenvalues of a covariance matrix.
  const double rounding = 4 * DBL_EPSILON * static_cast<double>(a.rows) * a.largest_column_sum();
  Array skew = a.transposed();
  add_scaled(skew, -1, a);
  const bool is_symmetric = skew.largest_column_sum() <= rounding / 4;
  for (Index j = 0; j < a.rows && is_symmetric; ++j) {
    for (Index i = 0; i < a.rows; ++i) {
      double& entry = form.t(i, j);
      if (i == j ? entry < 0 && entry >= -rounding : std::abs(entry) <= rounding) entry = 0;
    }
  }
  if (form.t.is_finite()) take_root(form.t, 0, a.rows);
  Array root = form.q * form.t * form.q.transposed(), residual = root * root;
  // A singular matrix may have no root at all.
  add_scaled(residual, -1, a);
  return residual.largest_column_sum() <= 1e-6 * a.largest_column_sum() ? root : root *= NAN;
}

// The function of [A E; 0 A] has the derivative along E in its corner. Each direction doubles the size.
Array logarithm(const Schur& a, const std::vector<const Array*>& directions) {
  const Index size = a.t.rows, count = Index{1} << directions.size();
  Array t(size * count, size * count), sum(t.rows, size);
  for (Index k = 0; k < count; ++k) place(t, k * size, k * size, a.t);
  for (std::size_t d = 0; d < directions.size(); ++d) {
    const Array turned = a.q.transposed() * *directions[d] * a.q;
    for (Index k = 0; k < count; ++k)
      if (!(k >> d & 1)) place(t, k * size, (k | 1 << d) * size, turned);
  }
  constexpr int most_roots = 100;
  int roots = 0;
  for (;; ++roots) {
    Array distance = corner(t, 0, 0, size);
    add_to_diagonal(distance, -1);
    if (!t.is_finite() || roots == most_roots) return distance *= NAN;
    if (distance.largest_column_sum() <= 0.25) break;
    take_root(t, 0, t.rows);
  }
  add_to_diagonal(t, -1);
  Array last_columns(t.rows, size);
  std::copy(t.values.end() - last_columns.values.size(), t.values.end(), last_columns.values.begin());
  for (const auto& [point, weight] : gauss) {
    for (const double side : {-1, 1}) {
      Array shifted = t;
      add_to_diagonal(shifted *= (1 + side * point) / 2, 1);
      add_scaled(sum, std::ldexp(weight, roots - 1), LuFactor(std::move(shifted)).solve(last_columns, false));
    }
  }
  return a.q * corner(sum, 0, 0, size) * a.q.transposed();
}

}  // namespace tmbpy::dense
