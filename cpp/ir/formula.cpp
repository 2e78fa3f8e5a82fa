#include "ir/formula.hpp"

#include <numeric>
#include <unordered_set>

#include "tmbpy/error.hpp"

namespace tmbpy {

Nodes node_run(Index first, Index count) {
  Nodes nodes(count);
  std::iota(nodes.begin(), nodes.end(), first);
  return nodes;
}

Nodes cone_of(const Graph& graph, const Nodes& wanted, const std::function<bool(NodeId)>& is_leaf) {
  std::unordered_set<NodeId> seen;
  Nodes cone;
  std::vector<std::pair<NodeId, Index>> path;  // each node with its next operand
  const auto enter = [&](NodeId id) {
    if (seen.insert(id).second) path.push_back({id, is_leaf && is_leaf(id) ? graph.operands(id).size() : 0});
  };
  for (const NodeId top : wanted) {
    for (enter(top); !path.empty();) {
      auto& [id, next] = path.back();
      if (next < graph.operands(id).size()) {
        enter(graph.operands(id).first[next++]);
      } else {
        cone.push_back(id);
        path.pop_back();
      }
    }
  }
  return cone;
}

NodeId copy_node(const Graph& from, NodeId id, const Nodes& operands, Graph& to) {
  const Node& node = from[id];
  switch (node.op) {
    case Op::constant:
      return to.constant(node.value());
    case Op::add:
    case Op::subtract:
    case Op::multiply:
    case Op::strong_multiply:
    case Op::divide:
      return to.arithmetic(node.op, operands[0], operands[1]);
    case Op::negate:
      return to.negate(operands[0]);
    case Op::call:
      return to.call(from.function(node), operands.data(), node.partial);
    case Op::application:
      return to.apply({from.application(node).callee, operands});
    case Op::result:
      return operands[0] + node.operands[1];
    case Op::linear:
      return to.linear(operands, from.factors(node));
    case Op::input:
    case Op::row:
      break;
  }
  fail(ErrorKind::runtime, "a formula holds a node that cannot be copied");
}

Nodes insert(const Formula& formula, const Nodes& inputs, Graph& to, const CopyNode& copy) {
  const Graph& from = formula.graph;
  const std::vector<std::uint8_t> uses = from.count_uses(formula.outputs);
  Nodes copies = inputs, operands, outputs;
  copies.resize(from.size());
  for (auto id = static_cast<NodeId>(formula.input_count); id < from.size(); ++id) {
    if (!uses[id]) continue;
    operands.clear();
    for (const NodeId operand : from.operands(id)) operands.push_back(copies[operand]);
    copies[id] = copy(from, id, operands, to);
  }
  for (const NodeId id : formula.outputs) outputs.push_back(copies[id]);
  return outputs;
}

std::vector<bool> readers_of(const Graph& graph, std::vector<bool> marked) {
  marked.resize(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    for (const NodeId operand : graph.operands(id)) marked[id] = marked[id] || marked[operand];
  }
  return marked;
}

std::string fingerprint(const Formula& formula) {
  std::string text;
  const auto add = [&](const auto& part) { text.append(reinterpret_cast<const char*>(&part), sizeof part); };
  const Graph& graph = formula.graph;
  add(formula.input_count), add(graph.size()), add(graph.functions().size());
  for (const Function* function : graph.functions()) add(function);
  for (auto id = static_cast<NodeId>(formula.input_count); id < graph.size(); ++id) {
    add(graph[id]);
    if (graph[id].op != Op::application) continue;
    add(graph.application(graph[id]).callee.get());
    for (const NodeId operand : graph.operands(id)) add(operand);
  }
  for (const NodeId id : formula.outputs) add(id);
  return text;
}

}  // namespace tmbpy
