// The nodes through which many random effects reach the curvature: a sum over all of them, or every few steps
// of a state that is built up from shocks. Each makes the Hessian dense, unless it is lifted
// (plan/lifting.hpp).
#pragma once

#include "ir/graph.hpp"

namespace tmbpy {

// Ascending. Only those that repay lifting.
std::vector<NodeId> find_bottlenecks(const Graph& graph, NodeId objective,
                                     const std::vector<bool>& is_random);

}  // namespace tmbpy
