// The explicit and the implicit method.
#include <algorithm>
#include <cmath>

#include "numeric/lanes/lanes.hpp"
#include "solve/equation.hpp"

namespace tmbpy::solve {
namespace {

// The terms of a row of a tableau that are not 0.
struct Terms {
  constexpr Terms(const double* row, int size) {
    for (int k = 0; k < size; ++k)
      if (row[k] != 0) stages[count] = k, factors[count++] = row[k];
  }

  int count = 0, stages[dormand_prince::stages] = {};
  double factors[dormand_prince::stages] = {};
};

// y = start + h × Σ factor × block, of blocks that lie end to end. `start` and h may be null.
void combine_blocks(double* y, const double* start, const double* first, const Terms& terms, Index length,
                    const double* h = nullptr) {
  static const auto advance = lanes().row_loops.advance;
  const double* rows[dormand_prince::stages];
  for (int k = 0; k < dormand_prince::stages; ++k) rows[k] = first + terms.stages[k] * length;
  if (h) return advance(y, start, h, rows, terms.factors, terms.count, length);
  lanes().row_loops.combine(y, start, rows, terms.factors, terms.count, length);
}

template <std::size_t count>
std::vector<Terms> terms_of(const double (&rows)[count][dormand_prince::stages]) {
  std::vector<Terms> terms;
  for (const auto& row : rows) terms.emplace_back(row, dormand_prince::stages);
  return terms;
}

}  // namespace

ExplicitMethod::ExplicitMethod(Step& step)
    : step_(step),
      start_(step.widths, step.y.lane_count),
      stage_(step.widths, step.y.lane_count),
      rises_(dormand_prince::stages, start_.row_count(), step.y.lane_count),
      errors_(2, start_.row_count(), step.y.lane_count),
      lengths_(step.h.width(0) == 1, start_.row_count(), step.y.lane_count),
      runner_(step.slope_runner(lengths_.size() ? *step.equation.slope : *step.equation.rise, stage_,
                                step.roles)) {
  for (const Index row : step.live_rows) scales_.push_back(step.scales.row() + row * start_.stride);
}

void ExplicitMethod::take_step(double* excess) {
  using namespace dormand_prince;
  static const std::vector<Terms> to_stages = terms_of(a), to_errors = terms_of(errors);
  const Index length = start_.length(), stride = start_.stride, row_count = start_.row_count();
  double* const h = lengths_.size() ? lengths_.row() : nullptr;
  for (Index k = 0; k < row_count; ++k) {
    std::copy_n(step_.y.row() + step_.live_rows[k] * stride, stride, start_.row() + k * stride);
    if (h) std::copy_n(step_.h.row(), stride, h + k * stride);
  }
  for (int k = 0; k <= stages; ++k) {
    combine_blocks(stage_.row(), start_.row(), rises_.row(), to_stages[k], length, h);
    if (!step_.equation.is_autonomous) step_.set_time(c[k]);
    if (k < stages) runner_.run(rises_.row(k), stage_.lane_count);
  }
  for (Index k = 0; k < row_count; ++k)
    std::copy_n(stage_.row() + k * stride, stride, step_.next_y.row() + step_.live_rows[k] * stride);
  step_.set_scales();
  for (int k = 0; k < 2; ++k) combine_blocks(errors_.row(k), nullptr, rises_.row(), to_errors[k], length, h);
  lanes().row_loops.judge(excess, errors_.row(0), errors_.row(1), scales_.data(), row_count, stride,
                          1 / static_cast<double>(step_.y.row_count()));
}

ImplicitMethod::ImplicitMethod(Step& step)
    : step_(step),
      jacobian_(step.y.size() * step.y.size(), 1, step.y.lane_count),
      rises_(radau::stages * step.y.size(), step.y.width(0), step.y.lane_count),
      residuals_(rises_.size(), step.y.width(0), step.y.lane_count),
      work_(rises_.size(), step.y.width(0), step.y.lane_count),
      jacobian_runner_(step.runner(step.equation.jacobian(), Jets::none(), false)) {}

// The power method. Its first rounds are left out, as they mostly measure the units of the states.
double ImplicitMethod::fastest_rate(int lane) const {
  constexpr int rounds = 12, first_counted = 4;
  const Index size = step_.y.size();
  std::vector<double> x(size), y(size);
  for (Index k = 0; k < size; ++k) x[k] = std::cos(static_cast<double>(k * k));
  double log_growth = 0;
  for (int round = 0; round < rounds; ++round) {
    std::fill(y.begin(), y.end(), 0);
    for (Index j = 0; j < size; ++j)
      for (Index i = 0; i < size; ++i) y[i] += jacobian_(i + j * size, lane) * x[j];
    double largest = 0;
    for (const double entry : y) largest = std::max(largest, std::abs(entry));
    if (!std::isnormal(largest)) return 0;
    for (Index k = 0; k < size; ++k) x[k] = y[k] / largest;
    if (round >= first_counted) log_growth += std::log(largest);
  }
  return std::exp(log_growth / (rounds - first_counted));
}

void ImplicitMethod::mix(const Numbers& to, const double (*matrix)[radau::stages],
                         const Numbers& from) const {
  for (int k = 0; k < radau::stages; ++k) {
    combine_blocks(block(to, k), nullptr, from.row(), {matrix[k], radau::stages}, step_.y.length());
  }
}

// Of a - h J for the real eigenvalue, and of that twice with ±b beside it for a pair.
dense::LuFactor ImplicitMethod::factor(int lane, int eigenvalue) const {
  const auto [a, b] = radau::eigenvalues[eigenvalue];
  const Index size = step_.y.size(), whole = b == 0 ? size : 2 * size;
  dense::Array matrix(whole, whole);
  for (Index first = 0; first < whole; first += size) {
    for (Index j = 0; j < size; ++j) {
      for (Index i = 0; i < size; ++i) {
        const double slope = jacobian_(i + j * size, lane);  // any matrix will do where a slope is infinite
        matrix(first + i, first + j) = std::isfinite(slope) ? -step_.h(0, lane) * slope : 0;
      }
      matrix(first + j, first + j) += a;
      if (b != 0) matrix(first + j, size - first + j) = first == 0 ? b : -b;
    }
  }
  return dense::LuFactor(std::move(matrix));
}

void ImplicitMethod::divide(const dense::LuFactor& factor, int first_stage, int stage_count, int lane) {
  const Index first = first_stage * step_.y.size(), rows = stage_count * step_.y.size();
  const Layout layout{rows, step_.y.width(0)};
  const auto entry = [&](Index i, Index part) -> double& {
    return work_.row(first + i, static_cast<int>(part))[lane];
  };
  right_side_.assign(layout.rows, layout.columns);
  layout.for_each_entry([&](Index i, Index part) { right_side_(i, part) = entry(i, part); });
  right_side_ = factor.solve(std::move(right_side_), false);
  layout.for_each_entry([&](Index i, Index part) { entry(i, part) = right_side_(i, part); });
}

// Leaves one step of Newton's method for the rises in `residuals_`.
void ImplicitMethod::find_correction(const std::vector<int>& chosen,
                                     const std::vector<std::vector<dense::LuFactor>>& factors) {
  const Index length = step_.y.length();
  mix(work_, radau::slopes + 1, rises_);
  for (int k = 0; k < radau::stages; ++k) {
    combine(step_.next_y.row(), step_.y.row(), {block(rises_, k)}, {1}, length);
    step_.rise(radau::c[k], block(residuals_, k));
  }
  combine(residuals_.row(), residuals_.row(), {work_.row()}, {-1}, work_.length());
  mix(work_, radau::inverse_basis, residuals_);
  for (const int lane : chosen) {
    divide(factors[lane][0], 0, 1, lane);
    for (const int pair : {1, 2}) divide(factors[lane][pair], 2 * pair - 1, 2, lane);
  }
  mix(residuals_, radau::basis, work_);
}

// The iteration uses the Jacobian of the values for all parts. Each order then settles one round after that
// below it, on the derivative of the exact solution of the method's equations.
void ImplicitMethod::take_step(const std::vector<int>& chosen, double* excess) {
  constexpr int most_rounds = 24;
  constexpr double settled = 1e-6, stalled = 0.1;       // mean squares, by the scales of errors
  constexpr double shorter = 2, estimate_surplus = 10;  // the estimate has a much lower order than the method
  const Index length = step_.y.length();
  std::vector<std::vector<dense::LuFactor>> factors(step_.y.lane_count);
  for (const int lane : chosen) {
    for (int k = 0; k < 3; ++k) factors[lane].push_back(factor(lane, k));
    excess[lane] = shorter;
  }
  std::fill_n(rises_.row(), rises_.length(), 0);
  std::vector<int> open = chosen, solved;
  double before[block_size], squares[block_size];
  for (int round = 0; round < most_rounds && !open.empty(); ++round) {
    find_correction(open, factors);
    for (const int lane : open)
      for (Index k = lane; k < rises_.length(); k += rises_.stride) rises_.row()[k] += residuals_.row()[k];
    combine(step_.next_y.row(), step_.y.row(), {block(rises_, radau::stages - 1)}, {1}, length);
    step_.set_scales();
    for (int k = 1; k < radau::stages; ++k)
      lanes().row_loops.larger(residuals_.row(), residuals_.row(), block(residuals_, k), length);
    step_.measure(residuals_.row(), squares);
    const auto is_over = [&](int lane) {
      const double square = squares[lane];
      const bool is_slow = round > step_.task.jets.order + 1 && square > before[lane] / 2;
      before[lane] = square;
      if (square <= (is_slow ? stalled : settled)) return solved.push_back(lane), true;
      if (!std::isfinite(square)) excess[lane] = NAN;
      return is_slow || !std::isfinite(square);
    };
    open.erase(std::remove_if(open.begin(), open.end(), is_over), open.end());
  }

  // The polynomial's defect at the start of the step, damped as the stiff components are.
  std::copy_n(step_.y.row(), length, step_.next_y.row());
  step_.rise(0, work_.row());
  combine_blocks(residuals_.row(), nullptr, rises_.row(), {radau::slopes[0], radau::stages}, length);
  combine(work_.row(), work_.row(), {residuals_.row()}, {-1}, length);
  for (const int lane : solved) divide(factors[lane][0], 0, 1, lane);
  step_.measure(work_.row(), squares);
  for (const int lane : solved)
    excess[lane] = std::pow(std::sqrt(squares[lane]) / estimate_surplus, 1.0 / (radau::stages + 1));
}

void ImplicitMethod::copy_result(int lane) const {
  const double *rise = block(rises_, radau::stages - 1), *y = step_.y.row();
  for (Index k = lane; k < step_.y.length(); k += step_.y.stride) step_.next_y.row()[k] = y[k] + rise[k];
}

}  // namespace tmbpy::solve
