#include "integrate/mode_finder.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "numeric/dense/dense.hpp"
#include "numeric/sparse/elimination.hpp"
#include "numeric/sparse/iterative.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy {
namespace {

using Vector = std::vector<double>;

constexpr double infinity = std::numeric_limits<double>::infinity();

// Lengths of steps are in conditional standard deviations.

// Rounding, as shares of the sum of the sizes of f's terms.
constexpr double value_rounding = 1e-14;  // a sum of many terms loses its last two digits
constexpr double worst_rounding = 1e-7;   // cancellation within a term may take half of them

// Reusing an old factor. Gains are in steps that cost as much as a new factor.
constexpr double least_reuse_gain = 1.5;  // Newton's steps do more, so a smaller gain is none
constexpr double factors_needed = 1.5;    // by Newton's method, on average, to finish in place of an old one
constexpr double spare_steps = 2;         // allowed beside those, since corrections speed the later steps
constexpr double slowest_rate = 0.7;      // steps that shrink more slowly show the factor to be stale
constexpr double shortest_fit = 0.2, longest_fit = 4;  // so does a line search that scales a step by more
constexpr double within_target = 0.5;         // an old factor misjudges lengths, and the new one must agree
constexpr std::size_t most_corrections = 12;  // each adds four passes over the effects to every step

// Damping, in multiples of each row's absolute sum.
constexpr double first_damping = 1e-3, least_damping = 1e-12;   // the least still outweighs rounding
constexpr double most_damping = 100;                            // far more than any finite matrix needs
constexpr double damping_growth = 4;                            // each trial costs a factorisation
constexpr double first_part_damping = 1e-5, part_margin = 1.3;  // trials of a small part cost little
constexpr Index small_part = 48;  // effects, up to which a part is tried as a dense matrix

// The line search. Slopes are shares of that at its start.
constexpr double least_fall = 1e-4, wolfe_slope = 0.9;  // Armijo's and Wolfe's usual conditions
constexpr double steep_slope = 0.3;                     // on an exponential, Newton's step leaves 1 / e
constexpr double least_cut = 0.1, most_cut = 0.5;       // what is kept of a step, since parabolas mislead
constexpr double longest_multiple = 1e6;                // ends the doubling where f falls for ever
constexpr double unseen_fall = 0.01;                    // of the rounding: no shorter step can show a fall
constexpr int most_trials = 60;                         // halving so often leaves no digit of a step

// Shortening the step of each connected part.
constexpr double overshooting_slope = 0.2;  // a part has gone too far if it climbs at this share of its fall
constexpr double slight_climb = 0.1;        // in units of f, so that a part at its mode is never blamed
constexpr double steep_climb = 1;  // twice a good step brings a part about level, and four times far above
constexpr double most_part_cut = 0.3;  // a tail that flattens out puts the slope's root too far
constexpr int most_part_trials = 8;    // which can cut a step ten-thousandfold or more

// Leaving a saddle, or a point where the curvature overflows.
constexpr int inverse_iterations = 20;                     // the direction need only be rough
constexpr double first_escape = 0.25, last_escape = 1e-4;  // a shorter step changes f by about its rounding
constexpr double step_back = 4;                            // each try is this much shorter
constexpr int most_retreats = 20;                          // which undo a step that is 1e12 times too long

// Ending short of the target.
constexpr double near_square = 1e-8;            // for each effect: a step of 1e-4 changes no result
constexpr double piled_grains = 100;            // rounding of the mode adds up over the terms that use it
constexpr double stalled_rate = 0.5;            // Newton's steps near a mode shrink far faster
constexpr double newton_rate = 0.01;            // steps that shrink this fast show a mode with curvature
constexpr double steady_log_determinant = 0.1;  // on the way to infinity it changes by about 1 at each step
constexpr double stuck_length = 1e-2;           // leaves f within 1e-4 of its least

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
// search starts below the one that last worked. The multipliers of lifted nodes have no part in this.
void ModeFinder::factorize_damped() {
  const SymmetricPattern& pattern = plan_.pattern;
  const auto is_multiplier = [&](Index j) { return j >= effect_count_ && (j - effect_count_) % 2 == 1; };
  Vector sums(mode.size());
  for (Index j = 0; j < pattern.size(); ++j) {
    for (Index k = pattern.starts[j]; k < pattern.starts[j + 1]; ++k) {
      if (is_multiplier(j) || is_multiplier(pattern.rows[k])) continue;
      sums[j] += std::abs(hessian[k]);
      if (pattern.rows[k] != j) sums[pattern.rows[k]] += std::abs(hessian[k]);
    }
  }
  damped_ = hessian;
  const std::vector<bool> is_mended = damp_small_parts(sums);
  damping_ =
      damping_ == 0 ? first_damping : std::max(damping_ / (damping_growth * damping_growth), least_damping);
  for (; damping_ < most_damping; damping_ *= damping_growth) {
    for (Index j = 0; j < pattern.size(); ++j) {
      if (is_mended[j]) continue;
      damped_[pattern.starts[j]] =
          std::abs(hessian[pattern.starts[j]]) + (sums[j] > 0 ? damping_ * sums[j] : j < effect_count_);
    }
    if (factorize(damped_)) return;
  }
}

// Among many subjects one is always far from convex, and its damping would slow all the others. So each small
// part finds its own, which is none if it is positive definite. Says which effects that has dealt with.
std::vector<bool> ModeFinder::damp_small_parts(const Vector& sums) {
  std::vector<bool> is_mended(mode.size());
  if (!has_parts()) return is_mended;
  const SymmetricPattern& pattern = plan_.pattern;
  const auto members = sparse::collect<std::int32_t>(pattern.size(), [&](auto add) {
    for (std::int32_t j = 0; j < pattern.size(); ++j) add(parts_[j], j);
  });
  Vector block;
  for (Index part = 0; part < members.size(); ++part) {
    const sparse::Span<std::int32_t> own = members[part];
    const Index size = own.size();
    if (size == 0 || size > small_part || own[size - 1] >= effect_count_) continue;
    if (part % 256 == 0) poll_interrupt();
    const auto damp = [&](double damping) {
      for (const std::int32_t j : own)
        damped_[pattern.starts[j]] =
            std::abs(hessian[pattern.starts[j]]) + (sums[j] > 0 ? damping * sums[j] : 1);
    };
    const auto is_definite = [&] {
      block.assign(size * size, 0);
      for (Index j = 0; j < size; ++j) {
        for (Index k = pattern.starts[own[j]], i = j; k < pattern.starts[own[j] + 1]; ++k) {
          while (own[i] < pattern.rows[k]) ++i;
          block[j * size + i] = damped_[k];
        }
        block[j * size + j] *= 1 - least_damping;  // so that the real factor agrees
      }
      return dense::factor_columns(size, size, {block.data(), size}) == size;
    };
    double damping = 0;
    while (!is_definite() && damping < most_damping)
      damp(damping = damping > 0 ? 2 * damping : first_part_damping);
    if (damping > 0)
      damp(part_margin * damping);  // one that has only just worked could give a step of any length
    for (const std::int32_t j : own) is_mended[j] = true;
  }
  return is_mended;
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
  return length_ = std::sqrt(std::abs(dot(gradient, step_)));
}

bool ModeFinder::has_parts() {
  if (parts_.empty()) parts_ = decomposition_.separate_parts();
  return std::any_of(parts_.begin(), parts_.end(), [](std::uint32_t part) { return part > 0; });
}

Vector ModeFinder::rises_of_parts() const {
  Vector shares, rises(mode.size());
  evaluator_.share_out(shares);
  for (std::size_t i = 0; i < mode.size(); ++i) rises[parts_[i]] += shares[i] - origin_shares_[i];
  return rises;
}

// f is a sum over separate parts, so each can have its own length of step. Otherwise the worst of many groups
// would hold back all the rest, or their fall would hide that one has leapt into the basin of a false mode.
bool ModeFinder::shorten_overshooting_parts(bool has_risen) {
  const Vector rises = rises_of_parts();
  Vector before(mode.size()), after(mode.size());
  for (std::size_t i = 0; i < mode.size(); ++i) {
    before[parts_[i]] += origin_gradient_[i] * step_[i];
    after[parts_[i]] += gradient[i] * step_[i];
  }
  const auto overshoots = [&](std::uint32_t part) {
    const double steepest = slight_climb - (has_risen ? 0 : overshooting_slope * before[part]);
    return !(rises[part] < slight_climb) || (before[part] < 0 && !(after[part] < steepest));
  };
  const auto count = std::count_if(parts_.begin(), parts_.end(), overshoots);
  if (count == 0 || count == static_cast<Index>(mode.size())) return false;
  for (std::size_t i = 0; i < mode.size(); ++i) {
    const std::uint32_t part = parts_[i];
    const double root = before[part] / (before[part] - after[part]);  // of the slope, if that were linear
    if (overshoots(part)) step_[i] *= std::fmin(std::fmax(least_cut, root), most_part_cut);
  }
  return true;
}

double ModeFinder::search_line(double length, bool with_curvature) {
  const double start_value = value, rounding = value_rounding * magnitude_;
  double start_slope = -length * length;
  origin_ = mode;
  origin_gradient_ = gradient;
  const bool watches_parts = length > 1 && has_parts();
  if (watches_parts) evaluator_.share_out(origin_shares_);
  const auto try_multiple = [&](double t, bool curvature) {
    for (std::size_t i = 0; i < mode.size(); ++i) mode[i] = origin_[i] + t * step_[i];
    evaluate(curvature);
    return std::isfinite(value) ? dot(gradient, step_) : infinity;
  };
  const auto any_part_rises = [&] {
    const Vector rises = rises_of_parts();
    return *std::max_element(rises.begin(), rises.end()) > steep_climb;
  };

  double t = 1;
  for (int trial = 0; trial < most_trials; ++trial) {
    const double slope = try_multiple(t, with_curvature && trial == 0), rise = value - start_value;
    if (watches_parts && trial < most_part_trials && shorten_overshooting_parts(!(rise < 0))) {
      start_slope = dot(origin_gradient_, step_);
      continue;
    }
    // Close to the mode, rounding hides the fall of f, but its slope still shows the progress.
    const bool falls = rise <= least_fall * t * start_slope + rounding;
    const bool flattens =
        std::abs(slope) < -wolfe_slope * start_slope && rise < worst_rounding * (1 + magnitude_);
    if (std::isfinite(slope) && (falls || flattens)) {
      if (trial > 0 || length < 1 || slope > steep_slope * start_slope) return t;
      // Still steep, as high on an exponential, where each Newton step gains only 1.
      for (double best = value; t < longest_multiple; best = value, t *= 2) {
        const double further_slope = try_multiple(2 * t, false);
        if (!std::isfinite(further_slope) || value >= best || (watches_parts && any_part_rises()))
          return try_multiple(t, with_curvature), t;
        if (further_slope >= 0) return 2 * t;
      }
      return t;
    }
    const double parabola = -0.5 * start_slope * t / (rise - start_slope * t);
    t *= std::isfinite(slope) ? std::clamp(parabola, least_cut, most_cut) : least_cut;
    if (-start_slope * t < unseen_fall * rounding) break;
  }
  try_multiple(0, with_curvature);
  return 0;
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

    Correction& correction = corrections_[correction_count_];
    const double t = search_line(length, false);
    correction.step = step_;
    for (double& entry : correction.step) entry *= t;
    correction.gradient_change = gradient;
    add_multiple(correction.gradient_change, -1, origin_gradient_);
    correction.curvature = dot(correction.step, correction.gradient_change);
    if (!(correction.curvature > 0) || t < shortest_fit || t > longest_fit) return;
    ++correction_count_;
  }
}

// Effects start at 0, which symmetry can make a saddle, as in u² or u v. Inverse iteration with the damped
// factor turns a fixed, irregular direction towards those of negative curvature.
bool ModeFinder::leave_saddle() {
  for (std::size_t i = 0; i < step_.size(); ++i) step_[i] = 1 + 0.5 * std::sin(static_cast<double>(i));
  if (static_cast<Index>(mode.size()) == effect_count_) factor->solve_root(step_.data());
  Vector pull(mode.size());
  for (int iteration = 0; iteration < inverse_iterations; ++iteration) {
    for (std::size_t j = 0; j < mode.size(); ++j) {
      const Index diagonal = plan_.pattern.starts[j];
      pull[j] = (damped_[diagonal] - hessian[diagonal]) * step_[j];
    }
    step_ = pull;
    factor->solve(step_.data());
    const double length = std::sqrt(dot(pull, step_));
    for (double& entry : step_) entry /= length;
  }

  const double start_value = value, rounding = value_rounding * magnitude_;
  origin_ = mode;
  for (double t = first_escape; t > last_escape; t /= step_back) {
    add_multiple(mode = origin_, t, step_);
    evaluate(true);
    if (value < start_value - rounding) return true;
  }
  mode = origin_;
  return false;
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
      is_short_ = length > tolerance_ && length <= slack;
      if (is_short_) return Failure::none;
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
