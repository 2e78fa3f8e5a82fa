// Stationary autoregressions of unit variance. The standard normal is that of order 0.
#include <algorithm>

#include "library/gaussian/structure.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy::linalg {
namespace {

class Autoregressive final : public Structure {
 public:
  // Levinson's recursion, run backwards. The last coefficient of each order is a partial correlation.
  Autoregressive(const Vector& phi, Index size)
      : Structure(size), order_(phi.size()), predictors_(order_ + 1) {
    if (size < 0) fail(ErrorKind::value, "a series cannot have length %td", size);
    predictors_[order_].coefficients = phi;
    Vector unexplained(order_ + 1);
    for (Index m = order_; m > 0; --m) {
      const Vector& longer = predictors_[m].coefficients;
      const Real& partial = longer[m - 1];
      unexplained[m] = (1 - partial) * (1 + partial);
      for (Index k = 0; k + 1 < m; ++k)
        predictors_[m - 1].coefficients.push_back((longer[k] + partial * longer[m - 2 - k]) / unexplained[m]);
    }
    for (Index m = 1; m <= order_; ++m) {
      predictors_[m].deviation = predictors_[m - 1].deviation * sqrt(unexplained[m]);
      predictors_[m].reciprocal = 1 / predictors_[m].deviation;
    }
  }

  void apply(Step step, Vector& x) const override {
    if (step == Step::whiten) {
      for (Index t = size - 1; t >= 0; --t) x[t] = (x[t] - predict(x, t)) * at(t).reciprocal;
    } else if (step == Step::whiten_transposed) {
      for (Index t = 0; t < size; ++t) {
        x[t] *= at(t).reciprocal;
        Index earlier = t;
        for (const Real& coefficient : at(t).coefficients) x[--earlier] -= coefficient * x[t];
      }
    } else if (step == Step::color) {
      if (!(at(size).deviation.value() >= 0)) refuse_draw("autoregression is not stationary");
      for (Index t = 0; t < size; ++t) x[t] = predict(x, t) + at(t).deviation * x[t];
    }
  }

  Real log_determinant() const override {
    Real sum = 0;
    for (Index t = 0; t < std::min(size, order_ + 1); ++t)
      sum += static_cast<double>(t < order_ ? 1 : size - order_) * log(at(t).deviation);
    return -2 * sum;
  }

  // By Yule and Walker, the correlations follow the predictions.
  Vector correlations() const {
    Vector result(size, 1);
    for (Index lag = 1; lag < size; ++lag) result[lag] = predict(result, lag);
    return result;
  }

  Matrix covariance() const override {
    Matrix result(size, size);
    const Vector by_lag = correlations();
    for (Index j = 0; j < size; ++j)
      for (Index i = 0; i < size; ++i) result(i, j) = by_lag[std::abs(i - j)];
    return result;
  }

  Vector variances() const override { return Vector(size, 1); }

 private:
  // The best linear prediction of a value from those before it.
  struct Predictor {
    Vector coefficients;
    Real deviation = 1,
         reciprocal = 1;  // of its error: NaN from some time on, unless the series is stationary
  };

  const Predictor& at(Index t) const { return predictors_[std::min(t, order_)]; }

  Real predict(const Vector& x, Index t) const {
    Real sum = 0;
    for (const Real& coefficient : at(t).coefficients) sum += coefficient * x[--t];
    return sum;
  }

  Index order_;
  std::vector<Predictor> predictors_;  // from each number of values up to the order
};

}  // namespace

Gaussian Gaussian::autoregressive(const Vector& phi, Index size) {
  return Gaussian(std::make_shared<Autoregressive>(phi, size));
}

Gaussian Gaussian::standard(Index size) { return autoregressive({}, size); }

Vector autocorrelations(const Vector& phi, Index count) { return Autoregressive(phi, count).correlations(); }

}  // namespace tmbpy::linalg
