// Reverse differentiation, from graph to graph. Every derivative that is itself a graph comes from here: the
// kernels of terms, each order of a Subgraph, and what templates take with autodiff::.
#pragma once

#include "ir/expression.hpp"

namespace tmbpy {

// Appends the derivatives of Σ weights × outputs by the nodes `inputs`, none of which depends on another.
Expressions differentiate(const Expressions& outputs, const Expressions& weights, const Expressions& inputs);

// The same for one number, by the graph's first inputs. A derivative that is zero everywhere is no_node.
std::vector<NodeId> differentiate(Graph& graph, NodeId output, NodeId input_count);

}  // namespace tmbpy
