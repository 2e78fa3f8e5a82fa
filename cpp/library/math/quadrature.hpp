// Gauss-Legendre quadrature.
#pragma once

#include <array>
#include <cmath>

#include "library/math/constants.hpp"

namespace tmbpy::stats {

struct QuadraturePoint {
  double position, weight;  // on [0, 1]
};

// Enough for what integrate() promises.
inline constexpr int quadrature_size = 40;

inline const std::array<QuadraturePoint, quadrature_size>& quadrature_points() {
  static const auto points = [] {
    constexpr int n = quadrature_size;
    std::array<QuadraturePoint, n> result{};
    for (int i = 0; i < n; ++i) {
      // Newton's method finds the zeros of the Legendre polynomial of degree n. Each step doubles the digits.
      double x = std::cos(pi * (i + 0.75) / (n + 0.5)), slope = 0;
      for (int iteration = 0; iteration < 6; ++iteration) {
        double before = 1, value = x;
        for (int k = 2; k <= n; ++k) {
          const double next = ((2 * k - 1) * x * value - (k - 1) * before) / k;
          before = value, value = next;
        }
        slope = n * (before - x * value) / ((1 - x) * (1 + x));
        x -= value / slope;
      }
      result[i] = {(1 - x) / 2, 1 / ((1 - x) * (1 + x) * slope * slope)};
    }
    return result;
  }();
  return points;
}

// The integral of f between two points, in either order. It is exact to rounding while the logarithm or the
// phase of f changes smoothly by up to about 50.
template <class F>
auto integrate(F f, double from, double to, int panels = 1) {
  const double width = (to - from) / panels;
  decltype(f(from)) sum = 0.0;
  for (int panel = 0; panel < panels; ++panel)
    for (const auto& point : quadrature_points())
      sum += point.weight * f(from + (panel + point.position) * width);
  return sum * std::abs(width);
}

}  // namespace tmbpy::stats
