// A decomposition at one point (u, θ), owned by one thread.
#pragma once

#include <optional>

#include "base/stopwatch.hpp"
#include "execute/general/general_evaluator.hpp"
#include "execute/terms/batch_evaluator.hpp"
#include "plan/hessian_plan.hpp"

namespace tmbpy {

class Evaluator {
 public:
  Evaluator(const Decomposition& parts, int threads);

  void set_outer(const double* theta);
  // Moves to u, and gives f with its gradient by u. Asking for the curvature here saves a pass in hessian().
  Total evaluate(const double* u, bool with_curvature, double* gradient);
  // Shares out f there, but for its constant. The shares of a separate part add up to its own function.
  void share_out(std::vector<double>& shares) const;
  void hessian(const HessianPlan& plan, double* values);

  // The gradient by θ of  f + Σ weights × hessian + directionᵀ ∂f/∂u,  at fixed u, comes in two steps,
  // because Laplace's direction depends on what the first gives: the derivative of the weighted Hessian by u.
  // The first needs hessian() at this point. It may be left out if `plan` is null in the second, which takes
  // no direction.
  void begin_outer_gradient(const HessianPlan& plan, const double* weights, double* by_u);
  void finish_outer_gradient(const HessianPlan* plan, const double* direction, double* gradient);

  Stopwatch stopwatch;

 private:
  Total evaluate_parts(bool with_curvature, double* gradient);
  void find_nearby_point();
  void forget_unfinished_gradient();

  const Decomposition& parts_;
  Sweep outer_;
  Buffer<double> coefficients_, sensitivities_;
  std::vector<double> u_, spare_;
  BatchEvaluator batched_;
  GeneralEvaluator general_;
  // The point by which ties are broken. It is found only where there are any.
  std::optional<InnerPoint> nearby_;
  Buffer<double> nearby_u_, nearby_coefficients_;
  bool is_outer_whole_ = false;  // whether `outer_` holds one plain forward pass
  bool has_outer_ties_ = false, has_nearby_coefficients_ = false;
  bool has_curvature_ = false, has_sensitivities_ = false;
};

}  // namespace tmbpy
