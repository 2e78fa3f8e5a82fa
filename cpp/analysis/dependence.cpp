#include "analysis/dependence.hpp"

#include <algorithm>

#include "tmbpy/error.hpp"

namespace tmbpy {

inline Dependence::Facts Dependence::examine(const Graph& graph, NodeId id) const {
  const Node& node = graph[id];
  Facts facts;
  int varying = 0;
  graph.for_each_operand(id, [&](NodeId operand) {
    const Facts other = nodes_[operand];
    if (other.kind == Kind::fixed) return;
    facts.kind = std::max(facts.kind, other.kind);
    facts.root = varying++ == 0 || facts.root == other.root ? other.root : id;
    facts.root_count = static_cast<std::uint8_t>(std::min(facts.root_count + other.root_count, 255));
    facts.depth = static_cast<std::uint8_t>(std::max<int>(facts.depth, std::min(other.depth + 1, too_deep)));
  });
  if (varying == 0) return facts;

  const bool is_linear = node.op == Op::add || node.op == Op::subtract || node.op == Op::negate ||
                         node.op == Op::linear || (node.op == Op::multiply && varying == 1) ||
                         (node.op == Op::divide && is_fixed(node.operands[1]));
  if (!is_linear) facts.kind = Kind::nonlinear;
  if (facts.kind == Kind::nonlinear) facts.root = no_node;
  if (facts.root == id || (node.op == Op::linear && facts.kind == Kind::affine))
    facts = {Kind::affine, 1, 0, id};
  if (node.op == Op::application) facts.depth = too_deep;
  return facts;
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
  constexpr float most_steps_added = 256, most_steps_per_own = 16, most_own_steps = 1 << 24;

  for (NodeId id = 0; id < size(); ++id) {
    if (id % (1 << 16) == 0) poll_interrupt();
    if (!uses_[id]) continue;
    const bool is_inner = id < inner_positions.size() && inner_positions[id] >= 0;
    Facts& facts = nodes_[id] = is_inner ? Facts{Kind::affine, 1, 0, id} : examine(graph, id);
    varying_count_ += facts.kind != Kind::fixed;
    if (facts.kind != Kind::affine) continue;

    Expansion& expansion =
        expansions[id] = {1, graph[id].op == Op::linear ? static_cast<float>(graph[id].operands[1]) : 1};
    for (NodeId operand : graph.operands(id)) {
      expansion.steps += expansions[operand].steps;
      if (!is_shared(operand))
        expansion.own_steps = std::min(expansion.own_steps + expansions[operand].own_steps, most_own_steps);
    }
    if (is_root(id) && expansion.steps > most_steps_added + most_steps_per_own * expansion.own_steps)
      facts.depth = too_deep;
  }
}

}  // namespace tmbpy
