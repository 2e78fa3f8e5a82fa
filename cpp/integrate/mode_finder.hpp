// The inner problem: the mode û of f(u, θ), and the Cholesky factor of the Hessian H there.
#pragma once

#include "plan/evaluator.hpp"
#include "plan/plan.hpp"

namespace tmbpy {

// About the relative error of rounding one double.
inline constexpr double unit_rounding = 1e-16;
// That of f, as a share of the sum of the sizes of its terms. A sum of many loses its last two digits.
inline constexpr double value_rounding = 1e-14;

struct InnerSettings {
  double tolerance;  // on Newton's step, in conditional standard deviations
  int max_iterations;
  bool is_iterative =
      false;  // then numeric/sparse/iterative.hpp stands in for the factor, and nothing is damped
};

enum class Failure { none, not_finite, derivative_not_finite, not_positive_definite, no_convergence };

// Newton's method with a line search, damped where H is not positive definite. Where a factorisation costs
// many gradients, most steps reuse an earlier factor, even from another θ, with quasi-Newton corrections.
class ModeFinder {
 public:
  ModeFinder(const Plan& plan, Evaluator& evaluator, InnerSettings settings, int threads);

  // At the evaluator's θ. On success, the evaluator, `hessian` and `factor` are all at `mode`.
  // A `slack` above 0 says that θ is near the last one, and lets the search end that far from the mode.
  Failure find(const double* start, double slack);
  // Newton's step from `mode`, and its length √(gᵀ H⁻¹ g).
  const std::vector<double>& remaining_step() const { return step_; }
  double remaining_length() const { return length_; }
  // Whether the search has used its slack.
  bool is_short() const { return is_short_; }
  // The next search owes nothing to earlier ones.
  void forget() { has_factor_ = met_indefinite = false; }
  // The change of f from rounding the mode to the nearest numbers.
  double graininess() const;

  std::vector<double> mode, gradient, hessian;
  double value = 0;
  std::unique_ptr<Cholesky> factor;
  Index failed_effect = -1;
  bool met_indefinite = false;  // at any θ since forget()

 private:
  struct Correction {
    std::vector<double> step, gradient_change;
    double curvature, weight;
  };

  void evaluate(bool with_curvature);  // at `mode`
  bool factorize(const std::vector<double>& matrix);
  void factorize_damped();
  std::vector<bool> damp_small_parts(const std::vector<double>& sums);
  // Sets step_, and returns its length √(gᵀ H⁻¹ g).
  double find_step();
  bool has_parts();
  // By how much each part's function has risen since the line search began, at the place of its first effect.
  std::vector<double> rises_of_parts() const;
  // After a trial along step_. False if that singles out no part.
  bool shorten_overshooting_parts(bool has_risen);
  // Moves along step_, and returns the multiple of it taken: 0 if f cannot be lowered.
  double search_line(double length, bool with_curvature);
  void descend_with_old_factor();
  // False if that lowers f nowhere.
  bool leave_saddle();
  Failure give_up(Failure failure, const std::vector<double>& suspects);

  const Decomposition& decomposition_;
  const HessianPlan& plan_;
  Evaluator& evaluator_;
  InnerSettings settings_;
  Index effect_count_;  // the inner variables after these are lifted
  double tolerance_;    // the length of step that counts as converged
  double target_ = 0;   // that, or the slack
  double reuse_gain_;   // how many steps with an old factor cost as much as a new one

  double magnitude_ = 0, damping_ = 0, length_ = 0;
  bool has_factor_ = false, is_short_ = false;
  bool has_step_ = false;  // whether step_ is that of this point and this factor
  std::vector<double> step_, origin_, origin_gradient_, origin_shares_, damped_;
  std::vector<double> factored_;      // the matrix of `factor`, for as long as H is seen to repeat
  int changes_ = 0;                   // of H in a row, within one search
  std::vector<double> last_sound_;    // the start, or the last point where H was finite
  std::vector<std::uint32_t> parts_;  // found when first needed
  std::vector<Correction> corrections_;
  std::size_t correction_count_ = 0;
};

}  // namespace tmbpy
