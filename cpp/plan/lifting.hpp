// Keeps the Hessian sparse where a few nodes tie many random effects together.
//
// Each such node g becomes an unknown s, with a multiplier λ for the constraint s = g. The plan is then made
// for
//
//     Λ(u, s, λ) = f(u, s) + Σ λ (g(u, s) - s),
//
// which is f wherever the constraints hold. Where λ makes it stationary in s as well, its Hessian K is
// sparse, though indefinite. Since the constraints are unit triangular in s, |det K| = det H, and the block
// of K⁻¹ for u is H⁻¹. So the Laplace approximation and its gradient keep their formulas. The inner variables
// are u, and then s and λ for each lifted node in turn.
#pragma once

#include "execute/sweep/schedule.hpp"
#include "record/recording.hpp"

namespace tmbpy {

struct Lifting {
  // Where that pays, it leaves Λ as the recording's objective, without reports or branches.
  explicit Lifting(Recording& recording);

  Index count() const { return static_cast<Index>(nodes.outputs.size()); }

  Schedule nodes;               // the values of s, from the free parameters
  std::vector<NodeId> origins;  // for each node of Λ, the one of f that it came from
};

// Adds ε (r - value - t)² / 2 to the objective for each report r of finite value. The ε and then t are the
// last fixed effects. At ε = t = 0 and a mode where r has that value, the Laplace approximation's slope by ε
// is half the variance of r. So lifting serves reports too.
TMBPY_API Recording with_squared_reports(const Recording& recording, const std::vector<double>& values);

}  // namespace tmbpy
