#include "plan/coefficients.hpp"

#include <utility>

#include "graph/primitives.hpp"
#include "tmbpy/error.hpp"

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

void Coefficients::append(Scaled x) {
  if (initial_.size() == no_node)
    fail(ErrorKind::memory, "the model's terms hold more numbers than 32 bits can address");
  if (!x.is_constant()) links_.push_back({static_cast<std::uint32_t>(initial_.size()), x.node});
  initial_.push_back(x.factor);
}

void Coefficients::make_schedule(const Graph& graph) {
  std::vector<NodeId> nodes;
  nodes.reserve(links_.size());
  for (const Link& link : links_) nodes.push_back(link.source);
  schedule_ = Schedule(graph, nodes);
  const std::vector<Slot> slots = std::move(schedule_.outputs);
  for (std::size_t k = 0; k < links_.size(); ++k) links_[k].source = slots[k];
}

void Coefficients::refresh(const double* slot_values, double* coefficients) const {
  for (const Link& link : links_) coefficients[link.place] = initial_[link.place] * slot_values[link.source];
}

void Coefficients::pull_back(double* sensitivities, double* slot_weights) const {
  for (const Link& link : links_)
    slot_weights[link.source] +=
        strong_multiply(initial_[link.place], std::exchange(sensitivities[link.place], 0));
}

}  // namespace tmbpy
