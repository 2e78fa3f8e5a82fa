#include "ir/differentiate.hpp"

#include <algorithm>

#include "ir/primitives.hpp"

namespace tmbpy {

std::vector<NodeId> differentiate(Graph& graph, NodeId output, NodeId input_count) {
  const NodeId size = std::max(output + 1, input_count);
  std::vector<bool> varies(size);
  for (NodeId id = 0; id < size; ++id) {
    const NodeRange operands = graph.operands(id);
    varies[id] =
        id < input_count ||
        std::any_of(operands.begin(), operands.end(), [&](NodeId operand) { return varies[operand]; });
  }

  std::vector<NodeId> adjoints(size, no_node);
  if (varies[output]) adjoints[output] = graph.constant(1);
  const auto times = [&](NodeId a, NodeId b) { return graph.arithmetic(Op::strong_multiply, a, b); };
  for (NodeId id = output + 1; id-- > input_count;) {
    const NodeId adjoint = adjoints[id];
    if (adjoint == no_node) continue;
    const Node node = graph[id];
    // The adjoint times the derivative by operand k.
    const auto contribution = [&](int k) {
      switch (node.op) {
        case Op::add:
          return adjoint;
        case Op::subtract:
          return k == 0 ? adjoint : graph.negate(adjoint);
        case Op::negate:
          return graph.negate(adjoint);
        case Op::multiply:
        case Op::strong_multiply:
          return times(adjoint, node.operands[1 - k]);
        case Op::divide: {
          const NodeId ratio =
              times(adjoint, graph.arithmetic(Op::divide, graph.constant(1), node.operands[1]));
          return k == 0 ? ratio : graph.negate(times(ratio, id));
        }
        default: {
          const Function& function = graph.function(node);
          if (&function == &primitive::exp) return times(adjoint, id);
          const int partial = next_partial(function, node.partial, k);
          return partial < 0 ? no_node : times(adjoint, graph.call(function, node.operands, partial));
        }
      }
    };
    for (int k = 0; k < node.arity; ++k) {
      const NodeId part = varies[node.operands[k]] ? contribution(k) : no_node;
      NodeId& total = adjoints[node.operands[k]];
      if (part != no_node) total = total == no_node ? part : graph.add(total, part);
    }
  }
  adjoints.resize(input_count);
  return adjoints;
}

}  // namespace tmbpy
