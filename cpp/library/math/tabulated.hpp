// A costly smooth function of a number x and a shape, from Chebyshev series on patches of x and log shape.
//
// Each partial derivative has a series of its own, so none loses digits. A patch is made when it is first
// needed, and serves only if its series have converged. So a result depends on nothing but the arguments.
#pragma once

#include <atomic>
#include <memory>

#include "library/math/node.hpp"

namespace tmbpy::stats {

class Tabulated {
 public:
  using Exact = void (*)(const Block&);
  static constexpr int terms = 16, partials = partial_count(2, max_order);
  // The patches are squares, which cover |x| < 8 and shapes from e⁻³ to e².
  static constexpr double width = 0.5, least_x = -8, least_log_shape = -3;
  static constexpr int columns = 32, rows = 10;

  using Series = std::array<double, terms>;
  // A patch at one shape, since most models have only one. Each thread keeps a line for each column.
  struct Line {
    double shape = 0;
    bool serves = false;
    Series series[partials] = {};
  };

  explicit constexpr Tabulated(Exact exact) : exact_(exact) {}

  void evaluate(const Block& block, Line* lines) {
    const int count = partial_count(2, block.order);
    for (int i = 0; i < block.count; ++i) {
      const double x = block.arguments[0][i], shape = block.arguments[1][i];
      const int column = cell(x - least_x, columns);
      if (column >= 0 && lines[column].shape != shape) draw(lines[column], column, shape);
      if (column < 0 || !lines[column].serves) {
        const auto found = exactly(x, shape, block.order, block.active);
        for (int k = 0; k < count; ++k) block.partials[k][i] = found[k];
        continue;
      }
      const Series basis = chebyshev((x - (least_x + (column + 0.5) * width)) * (2 / width));
      for (int k = 0; k < count; ++k) {
        const Orders& orders = partial_orders[2][k];
        const bool is_read = (!orders[0] || (block.active & 1)) && (!orders[1] || (block.active & 2));
        block.partials[k][i] = is_read ? dot(lines[column].series[k], basis) : 0;
      }
    }
  }

 private:
  struct Patch {
    bool has_converged = true;
    Series series[partials][terms];  // by the degree in x, and then in the shape
  };

  static int cell(double distance, int count) {
    return distance >= 0 && distance < count * width ? static_cast<int>(distance / width) : -1;
  }

  static Series chebyshev(double t) {
    Series basis{1, t};
    for (int k = 2; k < terms; ++k) basis[k] = 2 * t * basis[k - 1] - basis[k - 2];
    return basis;
  }

  static double dot(const Series& a, const Series& b) {
    double even = 0, odd = 0;
#pragma GCC unroll 8
    for (int k = terms - 2; k >= 0; k -= 2) even += a[k] * b[k], odd += a[k + 1] * b[k + 1];
    return even + odd;
  }

  static double node(int k) { return std::cos(pi * (k + 0.5) / terms); }

  // From the values at the nodes. Without their middle one, these leave less rounding in the coefficients.
  static Series interpolated(Series values) {
    static const auto cosines = [] {
      std::array<Series, terms> table;
      for (int j = 0; j < terms; ++j)
        for (int k = 0; k < terms; ++k)
          table[j][k] = std::cos(pi * (j * (2 * k + 1) % (4 * terms)) / (2 * terms));
      return table;
    }();
    const double middle = values[terms / 2];
    for (double& value : values) value -= middle;
    Series series;
    for (int j = 0; j < terms; ++j) series[j] = dot(cosines[j], values) * (j ? 2 : 1) / terms;
    series[0] += middle;
    return series;
  }

  std::array<double, partials> exactly(double x, double shape, int order, unsigned active) const {
    alignas(64) double given[2][most_lanes] = {{x}, {shape}}, found[partials][most_lanes];
    const double* arguments[] = {given[0], given[1]};
    double* outputs[partials];
    for (int k = 0; k < partials; ++k) outputs[k] = found[k];
    exact_({1, order, active, arguments, outputs});
    std::array<double, partials> result{};
    for (int k = 0; k < partial_count(2, order); ++k) result[k] = found[k][0];
    return result;
  }

  void fill(Patch& patch, int column, int row) const {
    for (int i = 0; i < terms; ++i) {
      for (int j = 0; j < terms; ++j) {
        const double x = least_x + (column + (1 + node(i)) / 2) * width;
        const auto found = exactly(x, std::exp(least_log_shape + (row + (1 + node(j)) / 2) * width), 3, 3);
        for (int k = 0; k < partials; ++k) patch.series[k][i][j] = found[k];
      }
    }
    // By order, how large the last coefficients may be beside their series and the value's. That is rounding.
    constexpr double tails[] = {1e-14, 1e-13, 2e-12, 5e-11};
    double value_size = 0;
    for (int k = 0; k < partials; ++k) {
      Series* series = patch.series[k];
      for (int i = 0; i < terms; ++i) series[i] = interpolated(series[i]);
      double size = value_size, tail = 0;
      for (int j = 0; j < terms; ++j) {
        Series along;
        for (int i = 0; i < terms; ++i) along[i] = series[i][j];
        along = interpolated(along);
        for (int i = 0; i < terms; ++i) {
          size += std::abs(series[i][j] = along[i]);
          if (std::max(i, j) == terms - 1) tail = std::max(tail, std::abs(along[i]));
        }
      }
      if (k == 0) value_size = size;
      patch.has_converged &= tail < tails[partial_orders[2][k][0] + partial_orders[2][k][1]] * size;
    }
  }

  // Threads that make the same patch at once get the same numbers, so none has to wait.
  const Patch& patch(int column, int row) {
    const Patch* known = patches_[column][row].load();
    if (known) return *known;
    auto made = std::make_unique<Patch>();
    fill(*made, column, row);
    return patches_[column][row].compare_exchange_strong(known, made.get()) ? *made.release() : *known;
  }

  void draw(Line& line, int column, double shape) {
    const double log_shape = std::log(shape);
    const int row = cell(log_shape - least_log_shape, rows);
    line.shape = shape, line.serves = row >= 0 && patch(column, row).has_converged;
    if (!line.serves) return;
    const Patch& whole = patch(column, row);
    const Series basis = chebyshev((log_shape - (least_log_shape + (row + 0.5) * width)) * (2 / width));
    for (int k = 0; k < partials; ++k)
      for (int i = 0; i < terms; ++i) line.series[k][i] = dot(whole.series[k][i], basis);
  }

  Exact exact_;
  std::atomic<const Patch*> patches_[columns][rows] = {};
};

// As `node` records it, for a formula that is smooth wherever it is finite.
template <const auto& formula>
Real tabulated_node(const char* name, const Real& x, const Real& shape) {
  static Tabulated table(evaluate_formula<formula, 2>);
  static const Function function{name, 2, [](const Block& block) {
                                   thread_local const auto lines =
                                       std::make_unique<Tabulated::Line[]>(Tabulated::columns);
                                   table.evaluate(block, lines.get());
                                 }};
  return apply(function, x, shape);
}

}  // namespace tmbpy::stats
