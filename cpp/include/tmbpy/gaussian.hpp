// Multivariate normal distributions of mean zero, and the ways to combine them.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "tmbpy/linalg.hpp"

namespace tmbpy::linalg {

// A distribution with precision Q over a fixed number of values; an array is flattened column-major. Copies
// are cheap and share what was recorded, so build one that holds a matrix once, and apply it often.
class TMBPY_API Gaussian {
 public:
  class Structure;

  static Gaussian standard(Index size);
  // Reads the lower triangle.
  static Gaussian with_covariance(const Matrix& covariance);
  // With the covariance unstructured_correlation(theta).
  static Gaussian unstructured(const Vector& theta);
  // With precision `precision` to the given power. Unless `normalize`, log det Q is taken as 0.
  static Gaussian with_precision(SparseMatrix precision, int power = 1, bool normalize = true);
  // A stationary series x[t] = Σ phi[k] x[t - 1 - k] + noise, with marginal variance 1.
  static Gaussian autoregressive(const Vector& phi, Index size);
  // Over an array whose covariance is the product of one factor for each axis, the first (fastest) axis
  // first. A series of vectors with the marginal f is separable({f, autoregressive(phi, length)}).
  static Gaussian separable(std::vector<Gaussian> axes);

  // The distribution of scale * x, for one scale or for one to each value.
  Gaussian scaled(const Real& scale) const;
  Gaussian scaled(const Vector& scales) const;

  Index size() const;
  Real log_determinant() const;                // log det Q
  Real quadratic_form(const Vector& x) const;  // xᵀ Q x
  Real log_density(const Vector& x) const;     // with the usual sign
  Vector precision_times(const Vector& x) const;
  Matrix covariance() const;
  Vector variances() const;
  // One draw, from size() calls to a source of standard normal draws.
  Vector draw(const std::function<double()>& standard_normal) const;

 private:
  explicit Gaussian(std::shared_ptr<const Structure> structure);
  std::shared_ptr<const Structure> structure_;
};

// The correlation matrix of L Lᵀ, where theta fills the unit lower triangular L row by row.
TMBPY_API Matrix unstructured_correlation(const Vector& theta);

// The correlations of a stationary autoregression at lags 0 to count - 1.
TMBPY_API Vector autocorrelations(const Vector& phi, Index count);

}  // namespace tmbpy::linalg
