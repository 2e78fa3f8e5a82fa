#include "solve/quadrature.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "solve/tableaux.hpp"

namespace tmbpy::solve {
namespace {

constexpr int middle = Quadrature::node_count / 2;
constexpr std::size_t most_splits = 4000;
constexpr double narrowest = 1e-100, rounding = 100 * DBL_EPSILON;
constexpr int most_idle_rounds = 3;
// A result that falls short of its tolerance stands if it meets this one.
constexpr double fallback_tolerance = 1e-6;

// The sum a r + a r² + …, where r = a / b.
const Routine& geometric_rest() {
  static const Routine routine([] {
    Formula formula(2);
    Graph& graph = formula.graph;
    formula.outputs = {
        graph.multiply(0, graph.arithmetic(Op::divide, 0, graph.arithmetic(Op::subtract, 1, 0)))};
    return formula;
  }());
  return routine;
}

}  // namespace

double kronrod_node(double from, double to, int k) {
  return from + (to - from) * (1 + std::copysign(kronrod_rule[std::abs(k - middle)].x, k - middle)) / 2;
}

// With QUADPACK's estimate of the error: spread × min(1, (200 |Kronrod - Gauss| / spread)^1.5).
Estimate kronrod_estimate(const double* values, double radius) {
  double kronrod = 0, gauss = 0, size = 0, spread = 0;
  for (int k = 0; k < Quadrature::node_count; ++k) {
    const Abscissa& point = kronrod_rule[std::abs(k - middle)];
    kronrod += point.kronrod * values[k];
    gauss += point.gauss * values[k];
    size += point.kronrod * std::abs(values[k]);
  }
  for (int k = 0; k < Quadrature::node_count; ++k)
    spread += kronrod_rule[std::abs(k - middle)].kronrod * std::abs(values[k] - kronrod / 2);
  const double ratio = std::min(200 * std::abs(kronrod - gauss) / (spread + DBL_MIN), 1.0);
  return {radius * kronrod, radius * size, radius * spread * ratio * std::sqrt(ratio), ratio < 1};
}

std::array<Half, 2> halves_of(const Parts& from, const Parts& to) {
  Parts scale(from.size()), opposite(from.size());
  if (std::isinf(from[0]) || std::isinf(to[0])) {
    const bool rises = std::isinf(to[0]);
    scale[0] = rises ? 1 : -1;
    const Half near{rises ? from : to, scale, Half::Shape::near, scale[0]};
    const Half far{near.anchor, scale, Half::Shape::far, scale[0]};
    return {rises ? near : far, rises ? far : near};
  }
  for (std::size_t k = 0; k < from.size(); ++k) opposite[k] = -(scale[k] = to[k] - from[k]);
  return {Half{from, scale, Half::Shape::straight, 1}, Half{to, opposite, Half::Shape::straight, -1}};
}

Quadrature::Quadrature(std::vector<Half> halves, const Jets& jets, Index output_count, double tolerance)
    : totals(output_count * jets.size()),
      halves_(std::move(halves)),
      jets_(jets),
      tolerance_(tolerance),
      ends_(halves_.size()),
      largest_(totals.size()),
      left_out_(totals.size()) {
  for (const bool is_far :
       {true, false}) {  // those that are far come last, when the size of the values is known
    for (std::size_t k = 0; k < halves_.size(); ++k) {
      if ((halves_[k].shape == Half::Shape::far) != is_far) continue;
      waiting_.push_back(intervals_.size());
      intervals_.push_back({k, 0, 0.5, {}});
    }
  }
}

double Quadrature::node(int k) const {
  const Interval& interval = intervals_[waiting_.back()];
  return kronrod_node(interval.from, interval.to, k);
}

// Far out, a formula such as exp(x) exp(-x²) overflows. That counts as 0, if the values before it have died
// away.
bool Quadrature::clear_tail(double* values, double largest) const {
  constexpr double negligible = 1e-12;
  int end = node_count;
  while (end > 0 && std::isfinite(values[end - 1])) --end;
  if (end == 0) return true;
  const bool has_died =
      end < node_count ? std::abs(values[end]) <= negligible * largest : intervals_[waiting_.back()].to < 0.5;
  if (half().shape != Half::Shape::far || !has_died) return false;
  std::fill_n(values, end, 0);
  return true;
}

void Quadrature::take(const Numbers& all, int first_lane) {
  const std::size_t number = waiting_.back();
  Interval& interval = intervals_[number];
  const double radius = (interval.to - interval.from) / 2;
  double weights[node_count];
  for (int k = 0; k < node_count; ++k) weights[k] = half().sign * half().dw(node(k));
  interval.rows.resize(totals.size());
  const auto at = [&](std::size_t r, int k) {
    return weights[k] * all.row()[r * all.stride + first_lane + k];
  };
  for (std::size_t r = 0; r < totals.size(); ++r) {
    double values[node_count];
    for (int k = 0; k < node_count; ++k) {
      values[k] = at(r, k);
      // Where a density all but underflows, a derivative of its root or logarithm may overflow on the way.
      const std::size_t own = r - r % jets_.size();
      if (!std::isfinite(values[k]) && std::isfinite(at(own, k)))
        values[k] = 0, left_out_[own] = std::max(left_out_[own], std::abs(at(own, k)));
      if (std::isfinite(values[k])) largest_[r] = std::max(largest_[r], std::abs(values[k]));
    }
    if (!clear_tail(values, largest_[r])) {
      const auto k =
          std::find_if(values, values + node_count, [](double x) { return !std::isfinite(x); }) - values;
      trouble = {"its function is not finite at %g",
                 half().anchor[0] + half().scale[0] * half().w(node(int(k)))};
      return waiting_.clear();
    }
    const Estimate estimate = kronrod_estimate(values, radius);
    interval.rows[r] = {estimate.sum, estimate.size, estimate.error};
  }
  if (interval.from == 0 && interval.to < 0.5) extrapolate(interval, intervals_[latest_]);
  latest_ = number;
  waiting_.pop_back();
  if (waiting_.empty()) refine();
}

// The distance of x from the end of its half is only known to the last digit of x. This is a share of it.
double Quadrature::blur(const Interval& interval) const {
  const Half& own = halves_[interval.half];
  return own.anchor[0] == 0 ? 0 : rounding * std::abs(own.anchor[0] / (own.scale[0] * own.w(interval.to)));
}

// Beside a singular end the slices shrink geometrically, so the last two tell the rest (Aitken's rule).
void Quadrature::extrapolate(Interval& interval, const Interval& slice) {
  constexpr double widest = 0x1p-8, most_ratio = 0.999;
  if (interval.to > widest) return;
  End& end = ends_[interval.half];
  const End before = std::exchange(end, {});
  for (const Row& row : slice.rows) end.slice.push_back(row.sum);
  if (before.slice.empty()) return;
  const bool is_blurred = blur(interval) > tolerance_;
  end.idle_rounds = is_blurred ? before.idle_rounds + 1 : 0;
  const int width = jets_.size();
  const Numbers pair(2, width, 1), rest(1, width, 1);
  Runner runner(geometric_rest(), jets_, {pair});
  for (std::size_t first = 0; first < totals.size(); first += width) {
    for (int part = 0; part < width; ++part)
      *pair.row(0, part) = end.slice[first + part], *pair.row(1, part) = before.slice[first + part];
    runner.run(rest);
    const double ratio = pair(0, 0) / pair(1, 0);
    for (std::size_t r = first; r < first + width; ++r) {
      Row& row = interval.rows[r];
      const double guess = ratio > 0 && ratio < most_ratio ? *rest.row(0, static_cast<int>(r - first)) : NAN;
      end.rest.push_back(guess);
      if (before.rest.empty()) continue;
      const double error = std::abs(before.rest[r] - end.slice[r] - guess);
      if (error < row.error) row = {guess, std::max(std::abs(guess), row.size), error};
      if (row.error < before.best[r].error) {
        end.idle_rounds = 0;
      } else if (is_blurred) {
        row = {before.best[r].sum - end.slice[r], row.size, before.best[r].error};
      }
    }
  }
  end.best = interval.rows;
}

// Halves each interval that has more than its share of the error, or else sums up.
void Quadrature::refine() {
  const std::size_t count = intervals_.size(), width = jets_.size();
  std::vector<double> sizes(totals.size()), errors(totals.size());
  std::fill(totals.begin(), totals.end(), 0);
  for (const Interval& interval : intervals_) {
    for (std::size_t r = 0; r < totals.size(); ++r)
      totals[r] += interval.rows[r].sum, sizes[r] += interval.rows[r].size,
          errors[r] += interval.rows[r].error;
  }
  for (std::size_t r = 0; r < totals.size(); r += width) {
    if (left_out_[r] > DBL_EPSILON * largest_[r])
      return void(trouble = {"a derivative of its function is not finite"});
  }
  // A derivative that is 0 by cancellation has the rounding errors of the value.
  for (std::size_t r = 0; r < totals.size(); ++r)
    sizes[r] = std::max(sizes[r], 1e-4 * sizes[r - r % width]) + DBL_MIN;

  for (std::size_t k = 0; k < count && count < halves_.size() + most_splits; ++k) {
    const Interval whole = {intervals_[k].half, intervals_[k].from, intervals_[k].to, {}};
    if (whole.from == 0 && ends_[whole.half].idle_rounds >= most_idle_rounds) continue;
    const double noise = blur(whole);
    bool is_coarse = false;
    for (std::size_t r = 0; r < totals.size(); ++r) {
      const Row& row = intervals_[k].rows[r];
      const double allowed = tolerance_ * sizes[r];
      is_coarse |= errors[r] > allowed && row.error * static_cast<double>(count) > allowed &&
                   row.error > noise * row.size;
    }
    if (!is_coarse || whole.to - whole.from < std::max(narrowest, rounding * whole.to)) continue;
    intervals_[k].to = (whole.from + whole.to) / 2;
    waiting_.insert(waiting_.end(), {k, intervals_.size()});
    intervals_.push_back({whole.half, intervals_[k].to, whole.to, {}});
  }
  for (std::size_t r = 0; !is_open() && r < totals.size(); ++r) {
    if (errors[r] > fallback_tolerance * sizes[r])
      trouble = {"the integral diverges, or its function is too rough. The relative error stays at %.2g",
                 errors[r] / sizes[r]};
  }
}

}  // namespace tmbpy::solve
