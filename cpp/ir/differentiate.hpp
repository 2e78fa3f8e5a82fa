// Symbolic differentiation of a small graph without matrix nodes.
#pragma once

#include "ir/graph.hpp"

namespace tmbpy {

// Appends the derivatives of `output` by the first `input_count` inputs. One that is zero everywhere is
// no_node.
std::vector<NodeId> differentiate(Graph& graph, NodeId output, NodeId input_count);

}  // namespace tmbpy
