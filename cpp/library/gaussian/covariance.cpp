// Gaussians given by a dense covariance matrix.
#include <cmath>
#include <optional>

#include "library/gaussian/structure.hpp"
#include "library/linalg/node.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy::linalg {
namespace {

void color_by(const Matrix& factor, Vector& x) {
  for (Index i = factor.rows - 1; i >= 0; --i) {
    if (!(factor(i, i).value() >= 0)) refuse_draw("covariance is not positive definite");
    x[i] *= factor(i, i);
    for (Index k = 0; k < i; ++k) x[i] += factor(i, k) * x[k];
  }
}

// Whitened by its Cholesky factor: the shortest code, but its rows are dense.
class Factored final : public Structure {
 public:
  Factored(Matrix covariance, Matrix factor)
      : Structure(factor.rows), covariance_(std::move(covariance)), factor_(std::move(factor)) {
    for (Index j = 0; j < size; ++j) {
      reciprocals_.push_back(blamed(1 / factor_(j, j), factor_(j, j).value() == 0, indefinite_factor));
      log_determinant_ += 2 * log(reciprocals_[j]);
    }
  }

  void apply(Step step, Vector& x) const override {
    if (step == Step::whiten) {
      for (Index i = 0; i < size; ++i) {
        for (Index k = 0; k < i; ++k) x[i] -= factor_(i, k) * x[k];
        x[i] *= reciprocals_[i];
      }
    }
    if (step == Step::whiten_transposed) x = solve_triangular(transpose(factor_), {size, 1, x}, false).values;
    if (step == Step::color) color_by(factor_, x);
  }
  Real log_determinant() const override { return log_determinant_; }
  Matrix covariance() const override { return symmetric_from_lower(covariance_); }

 private:
  Matrix covariance_, factor_;
  Vector reciprocals_;
  Real log_determinant_ = 0;
};

// Weighted by its inverse, which is one node of the tape.
class Inverted final : public Structure {
 public:
  explicit Inverted(Matrix covariance) : Structure(covariance.rows), covariance_(std::move(covariance)) {}

  void apply(Step step, Vector& x) const override {
    if (step == Step::weigh) x = multiply(inverted().inverse, Matrix(size, 1, x)).values;
    if (step == Step::color) {
      if (!factor_) factor_ = cholesky(covariance_);
      color_by(*factor_, x);
    }
  }
  bool is_weighted() const override { return true; }

  Real quadratic_form(Vector x) const override {
    const Matrix& precision = inverted().inverse;
    Real sum = 0;
    for (Index j = 0; j < size; ++j) {
      Real row = (0.5 * precision(j, j)) * x[j];
      for (Index i = j + 1; i < size; ++i) row += precision(i, j) * x[i];
      sum += x[j] * row;
    }
    return 2 * sum;
  }

  Real log_determinant() const override { return -inverted().log_determinant; }
  Matrix covariance() const override { return symmetric_from_lower(covariance_); }

 private:
  const PositiveInverse& inverted() const {
    if (!inverse_) inverse_ = positive_inverse(covariance_);
    return *inverse_;
  }

  Matrix covariance_;
  mutable std::optional<PositiveInverse> inverse_;
  mutable std::optional<Matrix> factor_;
};

// The unit triangle that theta fills, with its rows scaled to length 1.
Matrix correlation_factor(const Vector& theta) {
  const auto count = static_cast<Index>(theta.size());
  const Index size = std::lround((1 + std::sqrt(1 + 8 * static_cast<double>(count))) / 2);
  if (size * (size - 1) / 2 != count) {
    fail(ErrorKind::value,
         "an unstructured correlation of n variables takes n (n - 1) / 2 values (0, 1, 3, 6, ...), not %td",
         count);
  }
  Matrix factor(size, size);
  auto next = theta.begin();
  for (Index i = 0; i < size; next += i++) {
    const Vector row(next, next + i);
    factor(i, i) = 1 / sqrt(1 + dot(row, row));
    for (Index k = 0; k < i; ++k) factor(i, k) = row[k] * factor(i, i);
  }
  return factor;
}

Matrix correlation_from(const Matrix& factor) {
  Matrix result = symmetric_from_lower(multiply(factor, transpose(factor)));
  for (Index i = 0; i < result.rows; ++i) result(i, i) = 1;
  return result;
}

}  // namespace

Gaussian Gaussian::with_covariance(const Matrix& covariance) {
  require_square(covariance.rows, covariance.columns, "a covariance");
  if (covariance.rows <= small_size || !repays_node(covariance))
    return Gaussian(std::make_shared<Factored>(covariance, cholesky(covariance)));
  return Gaussian(std::make_shared<Inverted>(covariance));
}

// The factor stays accurate when the correlation is close to singular.
Gaussian Gaussian::unstructured(const Vector& theta) {
  const Matrix factor = correlation_factor(theta);
  return Gaussian(std::make_shared<Factored>(correlation_from(factor), factor));
}

Matrix unstructured_correlation(const Vector& theta) { return correlation_from(correlation_factor(theta)); }

}  // namespace tmbpy::linalg
