// What the search for the mode does where H is not positive definite.
#include <algorithm>
#include <cmath>

#include "integrate/mode_finder.hpp"
#include "numeric/dense/dense.hpp"
#include "numeric/dense/vectors.hpp"
#include "numeric/sparse/elimination.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy {
namespace {

using Vector = std::vector<double>;

// Damping, in multiples of each row's absolute sum.
constexpr double first_damping = 1e-3, least_damping = 1e-12;   // the least still outweighs rounding
constexpr double most_damping = 100;                            // far more than any finite matrix needs
constexpr double damping_growth = 4;                            // each trial costs a factorisation
constexpr double first_part_damping = 1e-5, part_margin = 1.3;  // trials of a small part cost little
constexpr Index small_part = 48;  // effects, up to which a part is tried as a dense matrix

// Leaving a saddle.
constexpr int inverse_iterations = 20;                     // the direction need only be rough
constexpr double first_escape = 0.25, last_escape = 1e-4;  // a shorter step changes f by about its rounding
constexpr double step_back = 4;                            // each try is this much shorter

}  // namespace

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

// Effects start at 0, which symmetry can make a saddle, as in u² or u v. Inverse iteration with the damped
// factor turns a fixed, irregular direction towards those of negative curvature.
bool ModeFinder::leave_saddle() {
  has_step_ = false;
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

}  // namespace tmbpy
