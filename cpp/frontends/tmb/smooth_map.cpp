#include "tmb/smooth_map.hpp"

#include "library/math/node.hpp"

namespace tmbpy::tmb {
namespace {

// cos²(π/2 sin²(π d/2)) at a distance d below 1. It is written in d², in which it is smooth at 0.
constexpr auto bell = [](const auto& square) -> std::decay_t<decltype(square)> {
  if (square.value() >= 1) return 0;
  constexpr auto series = [] {
    std::array<double, 17> cosine{1};  // of π d
    for (std::size_t k = 1; k < cosine.size(); ++k)
      cosine[k] = -cosine[k - 1] * M_PI * M_PI / (2 * k * (2 * k - 1));
    return cosine;
  }();
  const auto root = sin((1 + polynomial(square, series)) * (M_PI / 4));
  return root * root;
};

}  // namespace

SmoothMap::SmoothMap(const linalg::Matrix& heights, const linalg::Vector& x_range,
                     const linalg::Vector& y_range, double radius)
    : radius_(radius), heights_(heights.values) {
  if (x_range.size() != 2 || y_range.size() != 2 || heights.values.empty() || !(radius > 0))
    fail(ErrorKind::value,
         "interpol2D needs a matrix, two ranges of two numbers each, and a positive radius");
  const auto axis = [](const linalg::Vector& range, Index count) {
    return Axis{range[0], (range[1] - range[0]) / std::max<double>(count - 1, 1), count};
  };
  axes_[0] = axis(x_range, heights.rows), axes_[1] = axis(y_range, heights.columns);
}

Real SmoothMap::operator()(const Real& x, const Real& y) const {
  struct Line {
    Real position, square;  // the second is of its distance, in radii
  };
  std::vector<Line> lines[2];
  Real outside = 0;
  for (int k = 0; k < 2; ++k) {
    const auto [start, step, count] = axes_[k];
    const Real place = ((k == 0 ? x : y) - start) / step;
    outside += less(place, 0) + less(count - 1 + 1e-9, place);
    // A window of as many lines as the radius can reach, which stops at the edges.
    const double reach = std::ceil(radius_), width = std::min<double>(2 * reach, count);
    Real first = floor(place) + 1 - reach;
    first = where(less(first, 0.5), 0, where(less(count - width - 0.5, first), count - width, first));
    for (double line = 0; line < width; ++line) {
      const Real distance = (first + line - place) / radius_;
      lines[k].push_back({first + line, distance * distance});
    }
  }
  Real sum = 0, total = 0;
  for (const Line& column : lines[1]) {
    for (const Line& row : lines[0]) {
      const Real height = heights_[row.position + axes_[0].count * column.position],
                 is_known = equal(height, height),
                 weight = stats::node<bell>("interpol2D", row.square + column.square);
      sum += where(is_known, height, 0) * weight;
      total += is_known * weight;
    }
  }
  return linalg::nan_where(outside, sum / total, "interpol2D outside its ranges");
}

}  // namespace tmbpy::tmb
