#include "integrate/mode_finder.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "numeric/dense/vectors.hpp"
#include "numeric/sparse/iterative.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy {
namespace {

using Vector = std::vector<double>;

constexpr double infinity = std::numeric_limits<double>::infinity();

// Lengths of steps are in conditional standard deviations.

// Reusing an old factor. Gains are in steps that cost as much as a new factor.
constexpr double least_reuse_gain = 1.5;  // Newton's steps do more, so a smaller gain is none
constexpr double factors_needed = 1.5;    // by Newton's method, on average, to finish in place of an old one
constexpr double spare_steps = 2;         // allowed beside those, since corrections speed the later steps
constexpr double slowest_rate = 0.7;      // steps that shrink more slowly show the factor to be stale
constexpr double shortest_fit = 0.2, longest_fit = 4;  // so does a line search that scales a step by more
constexpr double within_target = 0.5;   // an old factor misjudges lengths, and the new one must agree
constexpr double sure_of_target = 0.3;  // a step that should end this near is not checked with the old factor
constexpr std::size_t most_corrections = 12;  // each adds four passes over the effects to every step

// Leaving a point where the curvature overflows.
constexpr double step_back = 4;    // each try is this much shorter
constexpr int most_retreats = 20;  // which undo a step that is 1e12 times too long

constexpr int most_changes = 3;  // of H within one search, after which it is not expected to repeat

// Ending short of the target.
constexpr double near_square = 1e-8;            // for each effect: a step of 1e-4 changes no result
constexpr double piled_grains = 100;            // rounding of the mode adds up over the terms that use it
constexpr double stalled_rate = 0.5;            // Newton's steps near a mode shrink far faster
constexpr double newton_rate = 0.01;            // steps that shrink this fast show a mode with curvature
constexpr double steady_log_determinant = 0.1;  // on the way to infinity it changes by about 1 at each step
constexpr double stuck_length = 1e-2;           // leaves f within 1e-4 of its least

Index first_not_finite(const Vector& values) {
  const auto found = std::find_if(values.begin(), values.end(), [](double x) { return !std::isfinite(x); });
  return found == values.end() ? -1 : found - values.begin();
}

// From counts alone, so that the path taken does not depend on the machine's load.
double estimate_reuse_gain(const Plan& plan) {
  // Rough nanoseconds for each call or item. An entry of the factor takes one in a solve.
  constexpr double call = 5000, effect = 10, sparse_product = 2, gradient_sweep = 3, curvature_sweep = 3;
  constexpr double new_factor_entry = 5, flops_per_nanosecond = 15;
  const Decomposition& parts = plan.parts;
  const auto general = static_cast<double>(parts.general.operation_count);
  const double factor_entries = plan.cholesky->entries;
  const Coloring& coloring = plan.hessian().coloring;
  const auto vectors = static_cast<double>(coloring.groups.size() * coloring.vector_count);
  double step = call + gradient_sweep * general +
                sparse_product * static_cast<double>(parts.batched.columns.size()) + factor_entries +
                effect * static_cast<double>(parts.inner_count);
  double renewal = general * curvature_sweep * vectors + sparse_product * plan.hessian().assembly_work +
                   new_factor_entry * factor_entries + plan.cholesky->flops / flops_per_nanosecond;
  for (const Batch& batch : parts.batched.batches) {
    step += static_cast<double>(batch.count) * batch.gradient.cost();
    renewal += static_cast<double>(batch.count) * (batch.hessian.cost() - batch.gradient.cost());
  }
  return renewal / step;
}

}  // namespace

ModeFinder::ModeFinder(const Plan& plan, Evaluator& evaluator, InnerSettings settings, int threads)
    : mode(plan.parts.inner_count),
      gradient(mode.size()),
      hessian(plan.hessian().pattern.entry_count()),
      factor(settings.is_iterative ? iterative_factor(plan.hessian().pattern)
                                   : plan.cholesky->make_factor(threads)),
      decomposition_(plan.parts),
      plan_(plan.hessian()),
      evaluator_(evaluator),
      settings_(settings),
      effect_count_(plan.effect_count()),
      tolerance_(settings.tolerance * std::sqrt(static_cast<double>(mode.size()))),
      reuse_gain_(settings.is_iterative ? 0 : estimate_reuse_gain(plan)),
      corrections_(most_corrections) {}

void ModeFinder::evaluate(bool with_curvature) {
  const Total total = evaluator_.evaluate(mode.data(), with_curvature, gradient.data());
  has_step_ = false;
  value = total.value;
  magnitude_ = total.magnitude;
}

// Where f is quadratic, H changes neither with the effects nor with the coefficients of the mean.
bool ModeFinder::factorize(const Vector& matrix) {
  correction_count_ = 0;
  has_step_ = false;
  if (matrix == factored_) return changes_ = 0, has_factor_ = true;
  has_factor_ = false;
  factored_.clear();
  has_factor_ =
      evaluator_.stopwatch.time(Phase::factorization, [&] { return factor->factorize(matrix.data()); });
  changes_ = std::min(changes_ + 1, most_changes);
  if (has_factor_ && changes_ < most_changes) factored_ = matrix;
  if (changes_ == most_changes) factored_.shrink_to_fit();
  return has_factor_;
}

// The two loops of limited-memory BFGS, around the factor.
double ModeFinder::find_step() {
  if (std::exchange(has_step_, true)) return length_;
  step_.resize(mode.size());
  std::transform(gradient.begin(), gradient.end(), step_.begin(), std::negate());
  for (std::size_t k = correction_count_; k-- > 0;) {
    Correction& correction = corrections_[k];
    correction.weight = dot(correction.step, step_) / correction.curvature;
    add_multiple(step_, -correction.weight, correction.gradient_change);
  }
  evaluator_.stopwatch.time(Phase::solves, [&] { factor->solve(step_.data()); });
  for (std::size_t k = 0; k < correction_count_; ++k) {
    const Correction& correction = corrections_[k];
    add_multiple(step_, correction.weight - dot(correction.gradient_change, step_) / correction.curvature,
                 correction.step);
  }
  return length_ = std::sqrt(std::abs(dot(gradient, step_)));
}

// Goes on for as long as that looks cheaper than a new factor.
void ModeFinder::descend_with_old_factor() {
  double last_length = infinity;
  while (has_factor_ && correction_count_ < most_corrections) {
    const double length = find_step(), rate = length / last_length;
    if (!(length > within_target * target_) || !std::isfinite(length)) return;
    const double steps_left = rate > 0 ? std::log(target_ / length) / std::log(rate) : 0;
    if (rate > slowest_rate || steps_left > spare_steps + factors_needed * reuse_gain_) return;
    last_length = length;

    const bool is_last = rate > 0 && length * rate < sure_of_target * target_;
    const double t = search_line(length, is_last);
    if (is_last && t == 1) return;
    Correction& correction = corrections_[correction_count_];
    correction.step = step_;
    for (double& entry : correction.step) entry *= t;
    correction.gradient_change = gradient;
    add_multiple(correction.gradient_change, -1, origin_gradient_);
    correction.curvature = dot(correction.step, correction.gradient_change);
    if (!(correction.curvature > 0) || t < shortest_fit || t > longest_fit) return;
    ++correction_count_;
  }
}

double ModeFinder::graininess() const {
  double sum = 0;
  for (std::size_t j = 0; j < mode.size(); ++j) {
    const double last_digit = unit_rounding * evaluator_.point()[j];
    sum += std::abs(hessian[plan_.pattern.starts[j]]) * last_digit * last_digit;
  }
  return sum;
}

Failure ModeFinder::give_up(Failure failure, const Vector& suspects) {
  has_factor_ = false;
  failed_effect = first_not_finite(suspects);
  if (failed_effect < 0) {
    const auto is_smaller = [](double a, double b) { return std::abs(a) < std::abs(b); };
    failed_effect =
        std::max_element(suspects.begin(), suspects.begin() + effect_count_, is_smaller) - suspects.begin();
  }
  return failure;
}

Failure ModeFinder::find(const double* start, double slack) {
  target_ = std::max(tolerance_, slack);
  changes_ = changes_ < most_changes ? 0 : changes_;
  const bool starts_with_old_factor = slack > 0 && has_factor_;
  const bool reuses_factor = reuse_gain_ > least_reuse_gain;
  std::fill(std::copy_n(start, effect_count_, mode.begin()), mode.end(), 0);
  last_sound_ = mode;
  failed_effect = -1;
  damping_ = 0;
  correction_count_ = 0;
  evaluate(!reuses_factor && !starts_with_old_factor);
  if (!std::isfinite(value)) return Failure::not_finite;
  if (first_not_finite(gradient) >= 0) return give_up(Failure::derivative_not_finite, gradient);

  // A short step is taken even within the target, so that the mode follows θ however little that moves.
  bool is_near = false;
  if (starts_with_old_factor && std::isfinite(find_step())) {
    is_near = length_ * length_ < target_;
    if (length_ > 0 && (is_near || !reuses_factor)) search_line(length_, true);
  }

  double last_length = infinity, last_log_determinant = 0;
  bool is_definite = true, is_stuck = false, is_drifting = false;
  Index indefinite_row = -1;
  int retreats = 0;
  for (int iteration = 0; iteration <= settings_.max_iterations; ++iteration) {
    if (reuses_factor && is_definite && !is_stuck && !std::exchange(is_near, false))
      descend_with_old_factor();
    evaluator_.hessian(plan_, hessian.data());
    is_definite = factorize(hessian);
    if (!is_definite && settings_.is_iterative) break;
    if (!is_definite) {
      if (const Index entry = first_not_finite(hessian); entry >= 0) {
        // A long step can end where f is finite and its curvature overflows, as at a probability of 1e-160.
        if (mode == last_sound_ || ++retreats > most_retreats) {
          failed_effect = plan_.pattern.rows[entry];
          return Failure::derivative_not_finite;
        }
        for (std::size_t i = 0; i < mode.size(); ++i)
          mode[i] = last_sound_[i] + (mode[i] - last_sound_[i]) / step_back;
        evaluate(true);
        continue;
      }
      met_indefinite = true;
      indefinite_row = factor->failed_row();
      factorize_damped();
      if (!has_factor_) break;
    }
    last_sound_ = mode;
    const double length = find_step();
    if (!std::isfinite(length) && !is_definite) break;
    if (!std::isfinite(length)) return give_up(Failure::derivative_not_finite, step_);

    // Rounding may stop the steps from shrinking to the target. And they shrink too where the mode is at
    // infinity, or has no curvature; but there H keeps changing.
    const bool ends_short = is_definite && length > tolerance_ && length <= slack;
    if (ends_short && !(is_drifting && mode == origin_)) return is_short_ = true, Failure::none;
    const double near = std::sqrt(near_square * static_cast<double>(mode.size()) +
                                  value_rounding * magnitude_ + piled_grains * graininess());
    const bool is_stalled = length < near && length > stalled_rate * last_length;
    if (length <= target_ || is_stalled || is_stuck) {
      if (!is_definite && leave_saddle()) {
        is_stuck = false;
        last_length = infinity;
        continue;
      }
      if (!is_definite || (is_drifting && mode == origin_)) break;
      const bool has_settled =
          length < newton_rate * last_length ||
          std::abs(factor->log_determinant() - last_log_determinant) < steady_log_determinant;
      is_short_ = false;
      if (has_settled && (!is_stuck || length < stuck_length + near)) return Failure::none;
      if (is_stuck) break;
      is_drifting = true;
    }
    last_length = length;
    if (length < std::max(near, target_)) last_log_determinant = factor->log_determinant();
    is_stuck = search_line(length, !reuses_factor) == 0;
  }
  if (is_definite) return give_up(Failure::no_convergence, step_);
  has_factor_ = false;
  failed_effect = indefinite_row;
  return Failure::not_positive_definite;
}

}  // namespace tmbpy
