#include "analysis/dependence.hpp"

#include <algorithm>

#include "tmbpy/error.hpp"

namespace tmbpy {

__attribute__((always_inline)) inline Dependence::Kind Dependence::examine(const Graph& graph, NodeId id,
                                                                           NodeId* roots) {
  const Node& node = graph[id];
  Facts* const all = nodes_.data();
  bool is_linear = true;
  int varying = 0, root_count = 0, depth = 0;
  NodeId root = no_node;
  graph.for_each_operand(id, [&](NodeId operand) __attribute__((always_inline)) {
    const Facts& other = all[operand];
    if (other.kind == Kind::fixed) return;
    is_linear &= other.kind == Kind::affine;
    if (is_linear) root = varying == 0 || root == roots[operand] ? roots[operand] : id;
    ++varying;
    root_count += other.root_count;
    depth = std::max(depth, other.depth + 1);
  });
  if (varying == 0) return Kind::fixed;

  is_linear = is_linear && (node.op == Op::add || node.op == Op::subtract || node.op == Op::negate ||
                            node.op == Op::linear || (node.op == Op::multiply && varying == 1) ||
                            (node.op == Op::divide && is_fixed(node.operands[1])));
  if (is_linear && (root == id || node.op == Op::linear)) root = id, root_count = 1, depth = 0;
  if (node.op == Op::application) depth = too_deep;
  const Kind kind = is_linear ? Kind::affine : Kind::nonlinear;
  if (is_linear) roots[id] = root;
  all[id] = {kind, is_linear && root == id, std::uint8_t(std::min(root_count, 255)),
             std::uint8_t(std::min(depth, too_deep))};
  return kind;
}

Dependence::Dependence(const Graph& graph, NodeId objective, const std::vector<std::int32_t>& inner_positions)
    : uses_(graph.count_uses({objective})), nodes_(graph.size()) {
  // Writing a root as a row of A takes a step for each path below it. That is in proportion to the graph,
  // unless it mostly walks nodes that others use too, as each state of a linear recursion walks all before
  // it.
  struct Expansion {
    float steps, own_steps;
  };
  Buffer<Expansion> expansions(graph.size());
  Buffer<NodeId> roots(graph.size());
  constexpr float most_steps_added = 256, most_steps_per_own = 16, most_own_steps = 1 << 24;

  for (NodeId id = 0; id < size(); ++id) {
    if (id % (1 << 16) == 0) poll_interrupt();
    if (!uses_[id]) continue;
    const bool is_inner = id < inner_positions.size() && inner_positions[id] >= 0;
    if (is_inner) nodes_[id] = {Kind::affine, true, 1, 0}, roots[id] = id;
    const Kind kind = is_inner ? Kind::affine : examine(graph, id, roots.data());
    varying_count_ += kind != Kind::fixed;
    if (kind != Kind::affine) continue;

    Expansion expansion{1, graph[id].op == Op::linear ? static_cast<float>(graph[id].operands[1]) : 1};
    for (NodeId operand : graph.operands(id)) {
      if (is_fixed(operand)) continue;
      expansion.steps += expansions[operand].steps;
      if (!is_shared(operand))
        expansion.own_steps = std::min(expansion.own_steps + expansions[operand].own_steps, most_own_steps);
    }
    expansions[id] = expansion;
    if (is_root(id) && expansion.steps > most_steps_added + most_steps_per_own * expansion.own_steps)
      nodes_[id].depth = too_deep;
  }
}

}  // namespace tmbpy
