#include "numeric/dense/steps.hpp"

#include <algorithm>
#include <cmath>

#include "numeric/dense/dense.hpp"
#include "numeric/dense/vectors.hpp"

namespace tmbpy::dense {
namespace {

using Vector = std::vector<double>;

// As a share of the diagonal, this keeps a model that rounding has made singular from failing.
constexpr double least_ridge = 1e-13, ridge_growth = 30;
// The region is a guess, so the damping need only be rough.
constexpr double overshoot = 1.05;
constexpr int most_trials = 50;

}  // namespace

Vector damped_step(const double* model, const Vector& gradient, const std::vector<bool>& free,
                   const Vector& axes) {
  const ConstPanel whole{model, static_cast<Index>(gradient.size())};
  std::vector<Index> places;
  Vector scales, step(gradient.size());
  for (Index k = 0; k < whole.step; ++k) {
    if (!free[k]) continue;
    places.push_back(k);
    scales.push_back(axes.empty() ? 1 / std::sqrt(whole(k, k)) : axes[k]);
  }
  const auto size = static_cast<Index>(places.size());
  if (size == 0) return step;
  Vector numbers(size * size), scaled(size, NAN), halfway;
  const Panel factor{numbers.data(), size};
  double ridge = least_ridge, shift = 0;
  for (int trial = 0; trial < most_trials; ++trial) {
    for (Index j = 0; j < size; ++j) {
      for (Index i = j; i < size; ++i) factor(i, j) = whole(places[i], places[j]) * scales[i] * scales[j];
      factor(j, j) += ridge * factor(j, j) + shift + 1e-300;
    }
    if (factor_columns(size, size, factor) < size) {
      ridge *= ridge_growth;
      continue;
    }
    for (Index i = 0; i < size; ++i) scaled[i] = -gradient[places[i]] * scales[i];
    kernels().solve_forward(size, size, factor, scaled.data());
    kernels().solve_backward(size, size, factor, scaled.data());
    double length = 0;
    for (const double x : scaled) length = std::max(length, std::abs(x));
    if (axes.empty() || !(length >= overshoot)) break;
    // Newton's method on 1 / length, which is nearly linear in the shift (Moré and Sorensen).
    for (double& x : scaled) x /= length;
    kernels().solve_forward(size, size, factor, (halfway = scaled).data());
    shift += (length - 1) * dot(scaled, scaled) / dot(halfway, halfway);
  }
  for (Index i = 0; i < size; ++i) step[places[i]] = scaled[i] * scales[i];
  return step;
}

void learn_secant(double* model, const Vector& step, const Vector& change, double size) {
  const Panel b{model, static_cast<Index>(step.size())};
  Vector pushed(step.size()), gained = change;
  for (Index j = 0; j < b.step; ++j) pushed[j] = dot(&b(0, j), step.data(), step.size());
  const double expected = std::sqrt(dot(step, pushed)), found = std::sqrt(dot(step, change));
  for (Index j = 0; j < b.step; ++j) pushed[j] /= expected, gained[j] /= found;
  const auto updated = [&](Index i, Index j) {
    return size * (b(i, j) - pushed[i] * pushed[j]) + gained[i] * gained[j];
  };
  for (Index j = 0; j < b.step; ++j)
    if (!(updated(j, j) > 0 && std::isfinite(updated(j, j)))) return;
  for (Index j = 0; j < b.step; ++j)
    for (Index i = 0; i < b.step; ++i) b(i, j) = updated(i, j);
}

}  // namespace tmbpy::dense
