// How far the search for the mode goes along a step, as a whole and in each separate part.
#include <algorithm>
#include <cmath>

#include "integrate/mode_finder.hpp"
#include "numeric/dense/vectors.hpp"

namespace tmbpy {
namespace {

using Vector = std::vector<double>;

constexpr double worst_rounding = 1e-7;  // cancellation within a term may take half of its digits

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

}  // namespace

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
  origin_.swap(mode), origin_gradient_.swap(gradient);  // each trial overwrites these
  mode.resize(origin_.size()), gradient.resize(origin_.size());
  const bool watches_parts = length > 1 && has_parts();
  if (watches_parts) evaluator_.share_out(origin_shares_);
  const auto try_multiple = [&](double t, bool curvature) {
    for (std::size_t i = 0; i < mode.size(); ++i) mode[i] = origin_[i] + t * step_[i];
    evaluate(curvature);
    return std::isfinite(value) ? dot(gradient, step_) : HUGE_VAL;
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

}  // namespace tmbpy
