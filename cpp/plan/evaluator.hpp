// A decomposition at one point (u, θ), owned by one thread.
#pragma once

#include <optional>

#include "base/stopwatch.hpp"
#include "execute/general/general_evaluator.hpp"
#include "execute/terms/batch_evaluator.hpp"
#include "plan/hessian_plan.hpp"
#include "plan/lifting.hpp"

namespace tmbpy {

class Evaluator {
 public:
  Evaluator(const Decomposition& parts, const Lifting& lifting, int threads);

  void set_outer(const double* theta);
  // Moves to u, and gives f with its gradient by u. Asking for the curvature here saves a pass in hessian().
  // Lifted unknowns follow from the effects, so their entries of u are not read, and those of the gradient
  // are 0.
  Total evaluate(const double* u, bool with_curvature, double* gradient);
  const std::vector<double>& point() const { return u_; }
  // Shares out f there, but for its constant. The shares of a separate part add up to its own function.
  void share_out(std::vector<double>& shares) const;
  void hessian(const HessianPlan& plan, double* values);

  // Moves to u, and adds up the summands of each home. Only evaluate() may follow this or the weighted
  // gradient.
  void share_out_at(const double* u, const Homes& homes, std::vector<double>& shares);

  // Starts a gradient by θ, to which the calls below add.
  void clear_outer_gradient();
  // Of the sum at u in which each summand has the weight of its home. It adds that by u too.
  void add_weighted_gradient(const double* u, const Homes& homes, const double* weights, double* by_u);
  // That of  f + Σ weights × hessian + directionᵀ ∂f/∂u,  at fixed u, comes in two steps,
  // because Laplace's direction depends on what the first gives: the derivative of the weighted Hessian by u.
  // The first needs hessian() at this point. It may be left out, for no weights. If `plan` is null the second
  // takes no direction.
  void begin_outer_gradient(const HessianPlan& plan, const double* weights, double* by_u);
  void finish_outer_gradient(const HessianPlan* plan, const double* direction, double* gradient);

  Stopwatch stopwatch;

 private:
  Total evaluate_lifted(double* gradient);
  void take_in_multipliers(bool with_curvature);
  Total evaluate_here(bool with_curvature, double* gradient);
  Total evaluate_parts(bool with_curvature, double* gradient);
  void find_nearby_point();

  const Decomposition& parts_;
  const Schedule& lifted_nodes_;
  Sweep outer_, lifted_;
  Buffer<double> coefficients_, sensitivities_;
  std::vector<double> u_, spare_;
  BatchEvaluator batched_;
  GeneralEvaluator general_;
  // The point by which ties are broken. It is found only where there are any.
  std::optional<InnerPoint> nearby_;
  Buffer<double> nearby_u_, nearby_coefficients_;
  bool is_outer_whole_ = false;  // whether `outer_` holds one plain forward pass
  bool has_outer_ties_ = false, has_nearby_coefficients_ = false;
  bool has_curvature_ = false, has_sensitivities_ = false, lacks_multipliers_ = false;
};

}  // namespace tmbpy
