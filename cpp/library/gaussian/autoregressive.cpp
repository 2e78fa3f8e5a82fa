// Stationary autoregressions of unit variance. The standard normal is that of order 0.
#include <algorithm>

#include "library/gaussian/structure.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy::linalg {
namespace {

// The best linear prediction of a value from the m before it, for each m up to the order.
class Predictors {
 public:
  // Levinson's recursion, run backwards. The last coefficient of each order is a partial correlation.
  explicit Predictors(const Vector& phi) : coefficients_(phi.size() + 1), deviations_(phi.size() + 1, 1) {
    coefficients_.back() = phi;
    Vector unexplained(phi.size() + 1);
    for (std::size_t m = phi.size(); m > 0; --m) {
      const Vector& longer = coefficients_[m];
      const Real& partial = longer[m - 1];
      unexplained[m] = (1 - partial) * (1 + partial);
      for (std::size_t k = 0; k + 1 < m; ++k)
        coefficients_[m - 1].push_back((longer[k] + partial * longer[m - 2 - k]) / unexplained[m]);
    }
    for (std::size_t m = 1; m <= phi.size(); ++m) deviations_[m] = deviations_[m - 1] * sqrt(unexplained[m]);
  }

  Index order() const { return static_cast<Index>(deviations_.size()) - 1; }
  const Vector& coefficients(Index t) const { return coefficients_[std::min(t, order())]; }
  // Of the error at time t. It is NaN from some time on, unless the series is stationary.
  const Real& deviation(Index t) const { return deviations_[std::min(t, order())]; }

  Real predict(const Vector& x, Index t) const {
    Real sum = 0;
    Index earlier = t;
    for (const Real& coefficient : coefficients(t)) sum += coefficient * x[--earlier];
    return sum;
  }

 private:
  std::vector<Vector> coefficients_;
  Vector deviations_;
};

// By Yule and Walker, the correlations follow the predictions.
Vector correlations(const Predictors& predictors, Index count) {
  Vector result(count, 1);
  for (Index lag = 1; lag < count; ++lag) result[lag] = predictors.predict(result, lag);
  return result;
}

class Autoregressive final : public Structure {
 public:
  Autoregressive(const Vector& phi, Index size) : Structure(size), predictors_(phi) {
    for (Index t = 0; t <= predictors_.order(); ++t) reciprocals_.push_back(1 / predictors_.deviation(t));
  }

  void apply(Step step, Vector& x) const override {
    if (step == Step::whiten) {
      for (Index t = size - 1; t >= 0; --t) x[t] = (x[t] - predictors_.predict(x, t)) * reciprocal(t);
    } else if (step == Step::whiten_transposed) {
      for (Index t = 0; t < size; ++t) {
        x[t] *= reciprocal(t);
        Index earlier = t;
        for (const Real& coefficient : predictors_.coefficients(t)) x[--earlier] -= coefficient * x[t];
      }
    } else if (step == Step::color) {
      if (!(predictors_.deviation(size).value() >= 0)) refuse_draw("autoregression is not stationary");
      for (Index t = 0; t < size; ++t) x[t] = predictors_.predict(x, t) + predictors_.deviation(t) * x[t];
    }
  }

  Real log_determinant() const override {
    const Index order = predictors_.order();
    Real sum = 0;
    for (Index t = 0; t < std::min(size, order + 1); ++t)
      sum += static_cast<double>(t < order ? 1 : size - order) * log(predictors_.deviation(t));
    return -2 * sum;
  }

  Matrix covariance() const override {
    Matrix result(size, size);
    const Vector by_lag = correlations(predictors_, size);
    for (Index j = 0; j < size; ++j)
      for (Index i = 0; i < size; ++i) result(i, j) = by_lag[std::abs(i - j)];
    return result;
  }

  Vector variances() const override { return Vector(size, 1); }

 private:
  const Real& reciprocal(Index t) const { return reciprocals_[std::min(t, predictors_.order())]; }

  Predictors predictors_;
  Vector reciprocals_;
};

Index checked_length(Index length) {
  if (length < 0) fail(ErrorKind::value, "a series cannot have length %td", length);
  return length;
}

}  // namespace

Gaussian Gaussian::autoregressive(const Vector& phi, Index size) {
  return Gaussian(std::make_shared<Autoregressive>(phi, checked_length(size)));
}

Gaussian Gaussian::standard(Index size) { return autoregressive({}, size); }

Vector autocorrelations(const Vector& phi, Index count) {
  return correlations(Predictors(phi), checked_length(count));
}

}  // namespace tmbpy::linalg
