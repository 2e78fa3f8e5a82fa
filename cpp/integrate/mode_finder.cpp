#include "integrate/mode_finder.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "tmbpy/error.hpp"

namespace tmbpy {
namespace {

using Vector = std::vector<double>;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr std::size_t most_corrections = 12;
constexpr int most_retreats = 20;

double dot(const Vector& a, const Vector& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

void add_multiple(Vector& sum, double factor, const Vector& x) {
  for (std::size_t i = 0; i < sum.size(); ++i) sum[i] += factor * x[i];
}

Index first_not_finite(const Vector& values) {
  const auto found = std::find_if(values.begin(), values.end(), [](double x) { return !std::isfinite(x); });
  return found == values.end() ? -1 : found - values.begin();
}

// From counts alone, in rough nanoseconds, so that the path taken does not depend on the machine's load.
double estimate_reuse_gain(const Plan& plan) {
  const Decomposition& parts = plan.parts;
  const auto general = static_cast<double>(parts.general.schedule.sources.size());
  const auto factor_entries = static_cast<double>(plan.cholesky->factor_entry_count());
  double step = 5000 + 3 * general + 2 * static_cast<double>(parts.batched.columns.size()) + factor_entries +
                10 * static_cast<double>(parts.inner_count);
  double renewal = general * (5 + 5 * static_cast<double>(plan.hessian().coloring.groups.size())) +
                   2 * plan.hessian().assembly_work + 5 * factor_entries +
                   plan.cholesky->factorization_flops() / 15;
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
      factor(plan.cholesky->make_factor(threads)),
      plan_(plan.hessian()),
      evaluator_(evaluator),
      settings_(settings),
      target_(settings.tolerance * std::sqrt(static_cast<double>(mode.size()))),
      reuse_gain_(estimate_reuse_gain(plan)),
      corrections_(most_corrections) {}

void ModeFinder::move_to(const Vector& u, bool with_curvature) {
  const Total total = evaluator_.evaluate(u.data(), with_curvature, gradient.data());
  value = total.value;
  magnitude_ = total.magnitude;
}

bool ModeFinder::factorize(const Vector& matrix) {
  has_factor_ = false;
  correction_count_ = 0;
  return has_factor_ = evaluator_.stopwatch.time(Phase::factorization,
                                                 [&] { return factor->factorize(matrix.data()); });
}

// Makes the diagonal positive, which mends an effect that stands alone without slowing the others, and adds a
// multiple of each row's absolute sum. A multiple above 1 makes any matrix diagonally dominant, and the
// search starts below the one that last worked.
void ModeFinder::factorize_damped() {
  const SymmetricPattern& pattern = plan_.pattern;
  Vector sums(mode.size());
  for (Index j = 0; j < pattern.size(); ++j) {
    for (Index k = pattern.starts[j]; k < pattern.starts[j + 1]; ++k) {
      sums[j] += std::abs(hessian[k]);
      if (pattern.rows[k] != j) sums[pattern.rows[k]] += std::abs(hessian[k]);
    }
  }
  damped_ = hessian;
  for (damping_ = damping_ == 0 ? 1e-3 : std::max(damping_ / 16, 1e-12); damping_ < 100; damping_ *= 4) {
    for (Index j = 0; j < pattern.size(); ++j) {
      damped_[pattern.starts[j]] =
          std::abs(hessian[pattern.starts[j]]) + (sums[j] > 0 ? damping_ * sums[j] : 1);
    }
    if (factorize(damped_)) return;
  }
}

// The two loops of limited-memory BFGS, around the factor.
double ModeFinder::find_step() {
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
  return std::sqrt(std::abs(dot(gradient, step_)));
}

// f is a sum over the parts that H does not connect, so each can have its own length of step. Otherwise the
// worst of many groups would hold back all the rest. Only a part's slope is known, not its value: it has gone
// too far if it climbs a fifth as fast as it fell, and is to blame for a rise of f if it climbs at all.
bool ModeFinder::shorten_overshooting_parts(bool has_risen) {
  if (parts_.empty()) parts_ = connected_parts(plan_.pattern);
  Vector before(mode.size()), after(mode.size());
  for (std::size_t i = 0; i < mode.size(); ++i) {
    before[parts_[i]] += origin_gradient_[i] * step_[i];
    after[parts_[i]] += gradient[i] * step_[i];
  }
  const auto overshoots = [&](std::int32_t part) {
    return before[part] < 0 && !(after[part] < 0.1 - (has_risen ? 0 : 0.2 * before[part]));
  };
  const auto count = std::count_if(parts_.begin(), parts_.end(), overshoots);
  if (count == 0 || count == static_cast<Index>(mode.size())) return false;
  for (std::size_t i = 0; i < mode.size(); ++i) {
    const std::int32_t part = parts_[i];
    // Where the slope would be 0 if it were linear. A tail that flattens out puts that too far.
    const double root = before[part] / (before[part] - after[part]);
    if (overshoots(part)) step_[i] *= std::fmin(std::fmax(0.1, root), 0.3);
  }
  return true;
}

double ModeFinder::search_line(double length, bool with_curvature) {
  const double start_value = value, rounding = 1e-14 * magnitude_;
  double start_slope = -length * length;
  origin_ = mode;
  origin_gradient_ = gradient;
  const auto try_multiple = [&](double t, bool curvature) {
    for (std::size_t i = 0; i < mode.size(); ++i) mode[i] = origin_[i] + t * step_[i];
    move_to(mode, curvature);
    const double slope = dot(gradient, step_);
    return std::isfinite(value) ? slope : infinity;
  };

  double t = 1;
  for (int trial = 0; trial < 60; ++trial) {
    const double slope = try_multiple(t, with_curvature && trial == 0), rise = value - start_value;
    if (length > 1 && trial < 8 && shorten_overshooting_parts(!(rise < 0))) {
      start_slope = dot(origin_gradient_, step_);
      continue;
    }
    // Close to the mode, rounding hides the fall of f, but its slope still shows the progress.
    const bool falls = rise <= 1e-4 * t * start_slope + rounding;
    const bool flattens = std::abs(slope) < -0.9 * start_slope && rise < 1e-7 * (1 + magnitude_);
    if (std::isfinite(slope) && (falls || flattens)) {
      if (trial > 0 || length < 1 || slope > 0.3 * start_slope) return t;
      // Still steep, as high on an exponential, where each Newton step gains only 1.
      for (double best = value; t < 1e6; best = value, t *= 2) {
        const double further_slope = try_multiple(2 * t, false);
        if (!std::isfinite(further_slope) || value >= best) return try_multiple(t, with_curvature), t;
        if (further_slope >= 0) return 2 * t;
      }
      return t;
    }
    const double parabola = -0.5 * start_slope * t / (rise - start_slope * t);
    t *= std::isfinite(slope) ? std::clamp(parabola, 0.1, 0.5) : 0.1;
    if (-start_slope * t < 0.01 * rounding) break;
  }
  try_multiple(0, with_curvature);
  return 0;
}

// Goes on for as long as that looks cheaper than a new factor.
void ModeFinder::descend_with_old_factor() {
  double last_length = infinity;
  while (has_factor_ && correction_count_ < most_corrections) {
    const double length = find_step(), rate = length / last_length;
    if (!(length > 0.5 * target_) || !std::isfinite(length)) return;
    if (rate > 0.7 || (rate > 0 && std::log(target_ / length) / std::log(rate) > 2 + 1.5 * reuse_gain_))
      return;
    last_length = length;

    Correction& correction = corrections_[correction_count_];
    const double t = search_line(length, false);
    correction.step = step_;
    correction.gradient_change = gradient;
    for (std::size_t i = 0; i < mode.size(); ++i) {
      correction.step[i] *= t;
      correction.gradient_change[i] -= origin_gradient_[i];
    }
    correction.curvature = dot(correction.step, correction.gradient_change);
    if (!(correction.curvature > 0) || t < 0.2 || t > 4) return;
    ++correction_count_;
  }
}

// Effects start at 0, which symmetry can make a saddle, as in u² or u v. Inverse iteration with the damped
// factor turns a fixed, irregular direction towards those of negative curvature.
bool ModeFinder::leave_saddle() {
  for (std::size_t i = 0; i < step_.size(); ++i) step_[i] = 1 + 0.5 * std::sin(static_cast<double>(i));
  factor->solve_root(step_.data());
  Vector pull(mode.size());
  for (int iteration = 0; iteration < 20; ++iteration) {
    for (std::size_t j = 0; j < mode.size(); ++j) {
      const Index diagonal = plan_.pattern.starts[j];
      pull[j] = (damped_[diagonal] - hessian[diagonal]) * step_[j];
    }
    step_ = pull;
    factor->solve(step_.data());
    const double length = std::sqrt(dot(pull, step_));
    for (double& entry : step_) entry /= length;
  }

  const double start_value = value, rounding = 1e-14 * magnitude_;
  origin_ = mode;
  for (double t = 0.25; t > 1e-4; t /= 4) {
    add_multiple(mode = origin_, t, step_);
    move_to(mode, true);
    if (value < start_value - rounding) return true;
  }
  mode = origin_;
  return false;
}

double ModeFinder::graininess() const {
  double sum = 0;
  for (std::size_t j = 0; j < mode.size(); ++j) {
    const double last_digit = 1e-16 * mode[j];
    sum += std::abs(hessian[plan_.pattern.starts[j]]) * last_digit * last_digit;
  }
  return sum;
}

Failure ModeFinder::give_up(Failure failure, const Vector& suspects) {
  has_factor_ = false;
  failed_effect = first_not_finite(suspects);
  if (failed_effect < 0) {
    const auto is_smaller = [](double a, double b) { return std::abs(a) < std::abs(b); };
    failed_effect = std::max_element(suspects.begin(), suspects.end(), is_smaller) - suspects.begin();
  }
  return failure;
}

Failure ModeFinder::find(const double* start) {
  const bool reuses_factor = reuse_gain_ > 1.5;
  mode.assign(start, start + mode.size());
  last_sound_ = mode;
  failed_effect = -1;
  damping_ = 0;
  correction_count_ = 0;
  move_to(mode, !reuses_factor);
  if (!std::isfinite(value)) return Failure::not_finite;
  if (first_not_finite(gradient) >= 0) return give_up(Failure::derivative_not_finite, gradient);

  double last_length = infinity, last_log_determinant = 0;
  bool is_definite = true, is_stuck = false, is_drifting = false;
  Index indefinite_row = -1;
  int retreats = 0;
  for (int iteration = 0; iteration <= settings_.max_iterations; ++iteration) {
    if (reuses_factor && is_definite && !is_stuck) descend_with_old_factor();
    evaluator_.hessian(plan_, hessian.data());
    is_definite = factorize(hessian);
    if (!is_definite) {
      if (const Index entry = first_not_finite(hessian); entry >= 0) {
        // A long step can end where f is finite and its curvature overflows, as at a probability of 1e-160.
        if (mode == last_sound_ || ++retreats > most_retreats) {
          failed_effect = plan_.pattern.rows[entry];
          return Failure::derivative_not_finite;
        }
        for (std::size_t i = 0; i < mode.size(); ++i)
          mode[i] = last_sound_[i] + (mode[i] - last_sound_[i]) / 4;
        move_to(mode, true);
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
    const double near =
        std::sqrt(1e-8 * static_cast<double>(mode.size()) + 1e-14 * magnitude_ + 100 * graininess());
    const bool is_stalled = length < near && length > 0.5 * last_length;
    if (length <= target_ || is_stalled || is_stuck) {
      if (!is_definite && leave_saddle()) {
        is_stuck = false;
        last_length = infinity;
        continue;
      }
      if (!is_definite || (is_drifting && mode == origin_)) break;
      const bool has_settled =
          length < 0.01 * last_length || std::abs(factor->log_determinant() - last_log_determinant) < 0.1;
      if (has_settled && (!is_stuck || length < 1e-2 + near)) return Failure::none;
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
