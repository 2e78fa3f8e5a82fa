#include "ir/differentiate.hpp"

#include <algorithm>

#include "ir/primitives.hpp"

namespace tmbpy {
namespace {

// The weight of a node times its derivative by operand k.
Expression pull_back(Graph& graph, NodeId id, Index k, Expression weight) {
  const Node node = graph[id];
  const auto times = [&](Expression a, NodeId b) {
    return Expression{&graph, graph.arithmetic(Op::strong_multiply, a.node, b)};
  };
  switch (node.op) {
    case Op::add:
      return weight;
    case Op::subtract:
      return k == 0 ? weight : -weight;
    case Op::negate:
      return -weight;
    case Op::linear:
      return graph.factors(node)[k] * weight;
    case Op::multiply:
    case Op::strong_multiply:
      return times(weight, node.operands[1 - k]);
    case Op::divide: {
      const Expression ratio =
          times(weight, graph.arithmetic(Op::divide, graph.constant(1), node.operands[1]));
      return k == 0 ? ratio : -times(ratio, id);
    }
    case Op::call: {
      const Function& function = graph.function(node);
      if (&function == &primitive::exp) return times(weight, id);
      const int partial = next_partial(function, node.partial, static_cast<int>(k));
      return partial < 0 ? Expression{} : times(weight, graph.call(function, node.operands, partial));
    }
    case Op::constant:
    case Op::input:
    case Op::application:
    case Op::result:
    case Op::row:
      break;
  }
  return {};
}

// The same by all the inputs of an application, from the weights of its results. Empty if they have none.
Expressions pull_back_application(Graph& graph, NodeId id, const Expression* result_weights) {
  const Application application = graph.application(graph[id]);  // a copy, since the graph will grow
  const Expressions weights(result_weights, result_weights + application.callee->output_count());
  if (std::all_of(weights.begin(), weights.end(), [](Expression weight) { return weight.is_zero(); }))
    return {};
  Expressions x, y;
  for (const NodeId input : application.inputs) x.push_back({&graph, input});
  while (y.size() < weights.size()) y.push_back({&graph, ++id});
  return application.callee->pullback(x, y, weights);
}

}  // namespace

Expressions differentiate(const Expressions& outputs, const Expressions& weights, const Expressions& inputs) {
  if (inputs.empty()) return {};
  Graph& graph = *inputs.front().graph;
  NodeId first = no_node, end = 0;
  for (const Expression& input : inputs)
    first = std::min(first, input.node), end = std::max(end, input.node + 1);
  for (const Expression& output : outputs) end = std::max(end, output.node + 1);
  while (end < graph.size() && graph[end].op == Op::result) ++end;

  std::vector<bool> varies(end);
  for (const Expression& input : inputs) varies[input.node] = true;
  for (NodeId id = first; id < end; ++id) {
    for (const NodeId operand : graph.operands(id)) varies[id] = varies[id] || varies[operand];
  }

  Expressions totals(end);
  const auto add_to = [&](NodeId id, Expression part) {
    if (id != no_node && varies[id]) totals[id] = totals[id] + part;
  };
  for (std::size_t k = 0; k < outputs.size(); ++k) add_to(outputs[k].node, weights[k]);
  for (NodeId id = end; id-- > first;) {
    const auto operand = [&](Index k) { return graph.operands(id).first[k]; };
    if (graph[id].op == Op::application && varies[id]) {
      Index k = 0;
      for (const Expression part : pull_back_application(graph, id, &totals[id + 1]))
        add_to(operand(k++), part);
    } else if (!totals[id].is_zero()) {
      for (Index k = 0; k < graph.operands(id).size(); ++k) {
        if (varies[operand(k)]) add_to(operand(k), pull_back(graph, id, k, totals[id]));
      }
    }
  }

  Expressions derivatives;
  for (const Expression& input : inputs) derivatives.push_back(totals[input.node]);
  return derivatives;
}

std::vector<NodeId> differentiate(Graph& graph, NodeId output, NodeId input_count) {
  Expressions inputs;
  for (NodeId id = 0; id < input_count; ++id) inputs.push_back({&graph, id});
  std::vector<NodeId> nodes;
  for (const Expression& slope : differentiate({{&graph, output}}, {{&graph, graph.constant(1)}}, inputs))
    nodes.push_back(slope.node);
  return nodes;
}

}  // namespace tmbpy
