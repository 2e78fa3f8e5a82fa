// A Function supplies three orders, and a model that takes derivatives itself uses some of them up. So the
// commonest have their slopes in closed form, which go on for ever. The others are exact to third order in
// all, and extrapolated from differences beyond it.
#include "record/replay.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>

#include "ir/primitives.hpp"
#include "tmbpy/function.hpp"

namespace tmbpy {
namespace {

std::optional<Real> closed_slope(const Function* f, int by, const Real& x, const Real& y) {
  if (f == &primitive::log) return 1 / x;
  if (f == &primitive::log1p) return 1 / (1 + x);
  if (f == &primitive::expm1) return exp(x);
  if (f == &primitive::sqrt || f == &primitive::pivot_root) return 0.5 / sqrt(x);
  if (f == &primitive::sin) return cos(x);
  if (f == &primitive::cos) return -sin(x);
  if (f == &primitive::invlogit) return invlogit(x) * invlogit(-x);
  if (f == &primitive::log1p_exp) return invlogit(x);
  if (f == &primitive::logspace_add) {
    const Real &own = by == 0 ? x : y, &other = by == 0 ? y : x;
    return invlogit(where(equal(own, -HUGE_VAL), own, own - other));  // a term of 0 has no share
  }
  if (f == &primitive::abs) return sign(x);
  if (f == &primitive::select) return where(x, by == 1, by == 2);
  if (f == &primitive::pow && !y.depends_on_parameters()) return y * pow(x, y - 1);
  return std::nullopt;
}

using Point = std::array<double, max_arity>;

double derivative(const Function& function, Point x, Orders orders) {
  const int order = orders[0] + orders[1] + orders[2];
  if (order <= max_order) {
    return partials_at(function, x.data(), order,
                       ~0u)[partial_number(function.arity, orders[0], orders[1], orders[2])];
  }
  // Richardson's extrapolation, from steps that halve until the estimates stop drawing closer. A step is
  // passed over if it leaves the function's domain, or if it leaps a pole, beside which its ends are small.
  constexpr double first_step = 0x1p-4, last_step = 0x1p-40;  // as shares of the argument
  constexpr int most_halvings = 200, columns = 4;
  const auto by = std::max_element(orders.begin(), orders.end()) - orders.begin();
  --orders[by];
  const auto at = [&](double step) {
    Point moved = x;
    moved[by] += step;
    return derivative(function, moved, orders);
  };
  const double centre = std::abs(at(0));
  if (!std::isfinite(centre)) return NAN;
  std::array<double, columns> row, before;
  row.fill(NAN);
  double best = NAN, least_change = HUGE_VAL, step = first_step * std::max(std::abs(x[by]), 1.0);
  for (int halving = 0; halving < most_halvings && step > last_step * std::abs(x[by]); ++halving, step /= 2) {
    before = row;
    const double above = at(step), below = at(-step);
    row[0] = std::abs(above) + std::abs(below) < centre ? NAN : (above - below) / (2 * step);
    for (int k = 1; k < columns; ++k) row[k] = row[k - 1] + (row[k - 1] - before[k - 1]) / ((1 << 2 * k) - 1);
    const double change = std::abs(row.back() - row[columns - 2]);
    constexpr double settled = 1e-6;  // short of this, a step that is too long may seem to agree by chance
    if (change >= least_change && least_change <= settled * std::abs(best)) break;
    if (change < least_change) best = row.back(), least_change = change;
  }
  return best;
}

struct Partial : Function {
  const Function* whole;
  Orders orders;
};

void evaluate_partial(const Block& block) {
  const auto& partial = static_cast<const Partial&>(*block.function);
  for (int number = 0; number < partial_count(partial.arity, block.order); ++number) {
    Orders orders = partial_orders[partial.arity][number];
    bool is_read = true;
    for (int k = 0; k < partial.arity; ++k) {
      is_read &= orders[k] == 0 || (block.active >> k & 1);
      orders[k] += partial.orders[k];
    }
    for (int i = 0; i < block.count; ++i) {
      Point x{};
      for (int k = 0; k < partial.arity; ++k) x[k] = block.arguments[k][i];
      block.partials[number][i] = is_read ? derivative(*partial.whole, x, orders) : 0;
    }
  }
}

}  // namespace

const Function& partial_of(const Function& function, int number) {
  Partial partial{
      {function.name, function.arity, evaluate_partial}, &function, partial_orders[function.arity][number]};
  if (function.evaluate == evaluate_partial) {
    const auto& lower = static_cast<const Partial&>(function);
    partial.whole = lower.whole;
    for (int k = 0; k < max_arity; ++k) partial.orders[k] += lower.orders[k];
  }
  thread_local std::map<std::pair<const Function*, Orders>, const Partial*> known;  // plans point to them
  const Partial*& made = known[{partial.whole, partial.orders}];
  return made ? *made : *(made = new Partial(partial));
}

Real apply_partial(const Function& function, int number, const Real* x) {
  if (number == 0) return apply(function, x[0], x[1], x[2]);
  if (number <= function.arity) {
    if (const std::optional<Real> slope = closed_slope(&function, number - 1, x[0], x[1])) return *slope;
  }
  return apply(partial_of(function, number), x[0], x[1], x[2]);
}

}  // namespace tmbpy
