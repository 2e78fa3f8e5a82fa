// A function on numbers with a graph of its own, such as the slope of a differential equation.
#pragma once

#include <functional>
#include <string>

#include "ir/subgraph.hpp"

namespace tmbpy {

using Nodes = std::vector<NodeId>;

// Its inputs are the graph's first nodes.
struct Formula {
  explicit Formula(Index input_count) : graph(input_count), input_count(input_count) {}

  Index output_count() const { return static_cast<Index>(outputs.size()); }

  Graph graph;
  Index input_count;
  Nodes outputs;
};

// first, first + 1, …
Nodes node_run(Index first, Index count);

// The nodes that `wanted` need, each after its operands. The search does not pass a node that `is_leaf`.
Nodes cone_of(const Graph& graph, const Nodes& wanted, const std::function<bool(NodeId)>& is_leaf = nullptr);

// The node of `to` that does what node `id` of `from` does, on other operands. That of an application is its
// first result.
NodeId copy_node(const Graph& from, NodeId id, const Nodes& operands, Graph& to);

// The formula's outputs in another graph, at these inputs. `copy` may stand in for copy_node().
using CopyNode = std::function<NodeId(const Graph& from, NodeId id, const Nodes& operands, Graph& to)>;
Nodes insert(const Formula& formula, const Nodes& inputs, Graph& to, const CopyNode& copy = copy_node);

// For each node, whether it reads one of those marked, or is one.
std::vector<bool> readers_of(const Graph& graph, std::vector<bool> marked);

// Equal for formulas that do the same in the same order.
std::string fingerprint(const Formula& formula);

}  // namespace tmbpy
