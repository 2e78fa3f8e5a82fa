#include "analysis/scaled.hpp"

namespace tmbpy {

Scaled to_scaled(const Graph& graph, NodeId id) {
  return graph.is_constant(id) ? Scaled{graph[id].value()} : Scaled{1, id};
}

NodeId to_node(Graph& graph, Scaled x) {
  if (x.is_constant()) return graph.constant(x.factor);
  return x.factor == 1 ? x.node : graph.multiply(x.node, graph.constant(x.factor));
}

Scaled add(Graph& graph, Scaled a, Scaled b) {
  if (a.node == b.node) return {a.factor + b.factor, a.node};
  if (a.is_constant() && a.factor == 0) return b;
  const NodeId left = to_node(graph, a);
  return to_scaled(graph, graph.add(left, to_node(graph, b)));
}

Scaled multiply(Graph& graph, Scaled a, NodeId b) {
  if (graph.is_constant(b)) return {a.factor * graph[b].value(), a.node};
  return {a.factor, a.is_constant() ? b : graph.multiply(a.node, b)};
}

Scaled divide(Graph& graph, Scaled a, NodeId b) {
  if (graph.is_constant(b)) return {a.factor / graph[b].value(), a.node};
  return {a.factor, graph.arithmetic(Op::divide, a.is_constant() ? graph.constant(1) : a.node, b)};
}

}  // namespace tmbpy
