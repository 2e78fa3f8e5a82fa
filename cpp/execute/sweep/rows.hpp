// Finds the formulas that many rows of data share with the same few inputs, such as the densities that feed a
// filter, or X β. Each row then becomes one node, and a sweep takes them all as one Map.
#pragma once

#include "ir/graph.hpp"

namespace tmbpy {

// Among the nodes that `wanted` need, of which none changes its value. They then serve sweeps up to the given
// order, which is at most 1.
void gather_rows(Graph& graph, const std::vector<NodeId>& wanted, int order);

}  // namespace tmbpy
