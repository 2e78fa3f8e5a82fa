// Integration, splines, and the action of a sparse matrix exponential.
#pragma once

#include "tmb/algebra.hpp"
#include "tmb/methods.hpp"

namespace romberg {

// The trapezoid rule on 2^(n-1) + 1 points, improved by p steps of Richardson's extrapolation.
template <class T, class F, std::enable_if_t<tmbpy::tmb::is_scalar<T>, int> = 0>
T integrate(F f, T from, T to, int n = 7, int p = 2) {
  if (n < 1 || n > 30 || p < 0 || p >= n)
    tmbpy::fail(tmbpy::ErrorKind::value, "romberg needs 0 <= p < n <= 30");
  T width = to - from, total = (f(from) + f(to)) / 2;
  std::vector<T> estimates = {total * width};
  for (int level = 1; level < n; ++level) {
    width = width / 2;
    for (int i = 1; i < 1 << level; i += 2) total += f(from + i * width);
    estimates.push_back(total * width);
  }
  for (int step = 1; step <= p; ++step) {
    for (int i = n - 1; i >= n - 1 - p + step; --i) {
      estimates[i] += (estimates[i] - estimates[i - 1]) / (std::ldexp(1.0, 2 * step) - 1);
    }
  }
  return estimates.back();
}

template <class T, class F>
T integrate(F f, const tmbutils::vector<T>& from, const tmbutils::vector<T>& to, int n = 7, int p = 2) {
  tmbpy::tmb::require_size("the limits of an integral", from.size(), to.size());
  tmbutils::vector<T> x(from.size());
  const std::function<T(int)> over_axes_from = [&](int axis) -> T {
    if (axis == x.size()) return f(x);
    const auto slice = [&](const T& value) { return x[axis] = value, over_axes_from(axis + 1); };
    return integrate(slice, from[axis], to[axis], n, p);
  };
  return over_axes_from(0);
}

}  // namespace romberg

namespace gauss_kronrod {

struct control {
  int subdivisions;
  double reltol, abstol;

  control(int intervals = 100, double relative = 1e-4, double absolute = 1e-4)
      : subdivisions(intervals), reltol(relative), abstol(absolute) {}
};

template <class F, class T = typename F::Scalar>
T integrate(F f, typename F::Scalar from = -HUGE_VAL, typename F::Scalar to = HUGE_VAL, control limits = {}) {
  using namespace tmbpy::tmb;
  const auto integrand = [&](const tmbpy::Real& x) { return tmbpy::Real(f(from_real<T>(x))); };
  return from_real<T>(
      tmbpy::tmb::integrate(integrand, from, to, limits.subdivisions, limits.reltol, limits.abstol));
}

}  // namespace gauss_kronrod

namespace tmbutils {

template <class T>
class splinefun {
 public:
  splinefun() = default;
  splinefun(const vector<T>& x, const vector<T>& y, int method = 3)
      : spline_(tmbpy::tmb::to_linalg(x).values, tmbpy::tmb::to_linalg(y).values, method) {}

  T operator()(const T& x) const { return tmbpy::tmb::from_real<T>(spline_(x)); }
  template <class Derived>
  vector<T> operator()(const DenseBase<Derived>& at) const {
    vector<T> x = at;
    for (int i = 0; i < x.size(); ++i) x[i] = (*this)(x[i]);
    return x;
  }

 private:
  tmbpy::tmb::Spline spline_;
};

}  // namespace tmbutils

namespace sparse_matrix_exponential {

// Only `normalize` has an effect: a series is never cut short.
template <class T>
struct config {
  bool normalize = false, trace = true, warn = true;
  int Nmax = 100;
};

// xᵀ exp(A), by the given number of terms of the Taylor series.
template <class T>
class expm_series {
 public:
  expm_series() = default;
  expm_series(const Eigen::SparseMatrix<T>& a, const T& terms, config<T> = {})
      : terms_(CppAD::Integer(terms)) {
    update(a);
  }
  void update(const Eigen::SparseMatrix<T>& a) { transposed_ = a.transpose(); }

  tmbutils::vector<T> operator()(tmbutils::vector<T> x) const {
    tmbutils::vector<T> total = x;
    for (int k = 1; k < terms_; ++k) {
      x = (transposed_ * x) / T(k);
      total += x;
    }
    return total;
  }

 private:
  Eigen::SparseMatrix<T> transposed_;
  int terms_ = 0;
};

// xᵀ exp(Q) for a generator.
template <class T>
class expm_generator {
 public:
  expm_generator(const Eigen::SparseMatrix<T>& q, config<T> settings = {})
      : normalize_(settings.normalize), transposed_(tmbpy::linalg::transpose(tmbpy::tmb::to_linalg(q))) {}

  tmbutils::vector<T> operator()(tmbutils::vector<T> state) const {
    using namespace tmbpy;
    tmb::convert(linalg::expm_multiply(transposed_, tmb::to_linalg(state)).values, state.data());
    if (normalize_) state /= state.sum();
    return state;
  }

 private:
  bool normalize_;
  tmbpy::linalg::SparseMatrix transposed_;
};

}  // namespace sparse_matrix_exponential
