#include "solve/tangent.hpp"

#include "ir/primitives.hpp"
#include "record/replay.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy::solve {

NodeId Tangent::operator()(NodeId top) {
  if (top == no_node) return no_node;
  const auto is_known = [&](NodeId id) { return known_.count(id) != 0; };
  for (const NodeId id : cone_of(graph_, {top}, is_known))
    if (!is_known(id)) known_.emplace(id, derive(id).node);
  return known_.at(top);
}

NodeId Tangent::or_zero(NodeId id) {
  const NodeId derivative = (*this)(id);
  return derivative == no_node ? graph_.constant(0) : derivative;
}

Expression Tangent::times(Expression a, NodeId b) {
  if (a.is_zero()) return a;
  return {&graph_, graph_.arithmetic(Op::strong_multiply, a.node, b)};
}

Expression Tangent::derive(NodeId id) {
  const Node node = graph_[id];
  const NodeId a = node.operands[0], b = node.operands[1];
  switch (node.op) {
    case Op::add:
      return known(a) + known(b);
    case Op::subtract:
      return known(a) - known(b);
    case Op::negate:
      return -known(a);
    case Op::multiply:
    case Op::strong_multiply:
      return times(known(a), b) + times(known(b), a);
    case Op::divide: {
      const Expression rest = known(a) - times(known(b), id);
      return rest.is_zero() ? rest : times(rest, graph_.arithmetic(Op::divide, graph_.constant(1), b));
    }
    case Op::call:
      return derive_call(id);
    case Op::application:
      return derive_application(id);
    case Op::result:
      return known(a).is_zero() ? Expression{} : Expression{&graph_, known(a).node + b};
    case Op::row:
    case Op::constant:
    case Op::input:
    case Op::linear:  // a formula has none
      break;
  }
  return {};
}

Expression Tangent::derive_call(NodeId id) {
  const Node node = graph_[id];
  const Function* function = &graph_.function(node);
  if (function == &primitive::exp) return times(known(node.operands[0]), id);
  if (function == &primitive::select) {
    if (known(node.operands[1]).is_zero() && known(node.operands[2]).is_zero()) return {};
    const NodeId choice[] = {node.operands[0], or_zero(node.operands[1]), or_zero(node.operands[2])};
    return {&graph_, graph_.call(primitive::select, choice)};
  }
  int number = node.partial;
  if (number >= partial_count(function->arity, max_order - 1))
    function = &partial_of(*function, std::exchange(number, 0));
  Expression sum;
  for (int k = 0; k < node.arity; ++k) {
    const int partial = next_partial(*function, number, k);
    if (partial >= 0 && !known(node.operands[k]).is_zero())
      sum = sum + times(known(node.operands[k]), graph_.call(*function, node.operands, partial));
  }
  return sum;
}

// The derivative of its first result, which those of the others follow.
Expression Tangent::derive_application(NodeId id) {
  const Application call = graph_.application(graph_[id]);
  Nodes inputs = call.inputs;
  bool moves = false;
  for (const NodeId input : call.inputs) {
    moves |= !known(input).is_zero();
    inputs.push_back(or_zero(input));
  }
  return moves ? Expression{&graph_, graph_.apply({subgraph_of(call)->pushforward(), inputs})} : Expression{};
}

Nodes jacobian(Graph& graph, const Nodes& outputs, const Nodes& by) {
  Nodes entries;
  for (const NodeId input : by) {
    poll_interrupt();
    Tangent tangent(graph);
    tangent.set(input, graph.constant(1));
    for (const NodeId output : outputs) entries.push_back(tangent.or_zero(output));
  }
  return entries;
}

Formula lift(const Formula& formula, const Jets& jets, const Roles& roles) {
  Nodes values;
  NodeId row_count = 0;
  for (Index k = 0; k < formula.input_count; ++k)
    values.push_back(std::exchange(row_count, row_count + jets.parts_of(roles[k]).size()));
  Formula lifted(row_count);
  Graph& graph = lifted.graph;
  std::vector<Tangent> tangents(jets.variable_count, Tangent(graph));
  for (Index k = 0; k < formula.input_count; ++k) {
    if (roles[k] >= 0) tangents[roles[k]].set(values[k], graph.constant(1));
    const std::vector<int> parts = jets.parts_of(roles[k]);
    for (NodeId row = 0; row < parts.size(); ++row) {
      for (int v = 0; v < jets.variable_count; ++v) {
        const auto [next, beyond] = std::equal_range(parts.begin(), parts.end(), jets.next(parts[row], v));
        if (next != beyond) tangents[v].set(values[k] + row, values[k] + (next - parts.begin()));
      }
    }
  }
  auto role = roles.begin() + formula.input_count;
  for (const NodeId output : insert(formula, values, graph)) {
    poll_interrupt();
    Nodes parts(jets.size(), output);
    for (const int part : jets.parts_of(role != roles.end() ? *role++ : role::any)) {
      const auto [before, variable] = jets.last_steps[part];
      if (part > 0) parts[part] = tangents[variable](parts[before]);
      lifted.outputs.push_back(parts[part] == no_node ? graph.constant(0) : parts[part]);
    }
  }
  return lifted;
}

}  // namespace tmbpy::solve
