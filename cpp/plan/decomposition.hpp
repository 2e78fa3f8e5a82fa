// The objective, split for repeated evaluation over the inner variables u:
//
//     f(u, θ) = constant(θ) + Σ term(A u + b, c) + general(u, c)
//
// Everything that does not depend on u is a coefficient, computed once for each θ. Immutable.
#pragma once

#include "execute/general/general_part.hpp"
#include "execute/terms/batched_part.hpp"

namespace tmbpy {

struct PlanSettings {
  bool batches = true;  // or else the general part takes all that depends on u
  double fits = 0;      // how many the plan will serve, which decides what is worth compiling
};

struct Decomposition {
  Decomposition(const std::shared_ptr<Graph>& graph, NodeId objective, const std::vector<bool>& is_inner,
                bool for_laplace, PlanSettings settings);

  // For the Laplace approximation. f is a sum of functions of separate parts of u, such as one for each
  // subject. This gives each variable the first of its part.
  std::vector<std::uint32_t> separate_parts() const;

  Index inner_count = 0, outer_count = 0;
  // Of each free parameter, its place in u or in θ, and -1 in the other list.
  std::vector<std::int32_t> inner_positions, outer_positions;

  Coefficients coefficients;  // the first is the constant
  BatchedPart batched;
  GeneralPart general;
  Index general_summand_count = 0;
  std::vector<NodeId> general_sample;  // a few of those summands, ascending, to tell users where they are
};

}  // namespace tmbpy
