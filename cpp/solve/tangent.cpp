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
  for (const int role : roles) values.push_back(std::exchange(row_count, row_count + rows_for(role, jets)));
  Formula lifted(row_count);
  Graph& graph = lifted.graph;
  std::vector<Tangent> tangents(jets.variable_count, Tangent(graph));
  for (std::size_t k = 0; k < roles.size(); ++k) {
    if (roles[k] >= 0) tangents[roles[k]].set(values[k], graph.constant(1));
    for (int part = 0; roles[k] == role::any && part < jets.size(); ++part) {
      for (int v = 0; v < jets.variable_count; ++v)
        if (const int next = jets.next(part, v); next >= 0)
          tangents[v].set(values[k] + part, values[k] + next);
    }
  }
  for (const NodeId output : insert(formula, values, graph)) {
    poll_interrupt();
    Nodes parts{output};
    for (int part = 1; part < jets.size(); ++part)
      parts.push_back(tangents[jets.last_steps[part].variable](parts[jets.last_steps[part].part]));
    for (const NodeId part : parts) lifted.outputs.push_back(part == no_node ? graph.constant(0) : part);
  }
  return lifted;
}

}  // namespace tmbpy::solve
