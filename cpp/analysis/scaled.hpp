// Multiples of nodes, whose constant factors stay out of the graph.
#pragma once

#include "ir/graph.hpp"

namespace tmbpy {

// factor × node, or the factor alone. The node does not depend on the inner variables.
struct Scaled {
  double factor = 1;
  NodeId node = no_node;

  bool is_constant() const { return node == no_node; }
  // By bits, so that NaN equals itself.
  bool operator==(const Scaled& other) const {
    return node == other.node && std::memcmp(&factor, &other.factor, sizeof factor) == 0;
  }
  Scaled operator-() const { return {-factor, node}; }
};

Scaled to_scaled(const Graph& graph, NodeId id);
NodeId to_node(Graph& graph, Scaled x);
Scaled add(Graph& graph, Scaled a, Scaled b);
Scaled multiply(Graph& graph, Scaled a, NodeId b);
Scaled divide(Graph& graph, Scaled a, NodeId b);

}  // namespace tmbpy
