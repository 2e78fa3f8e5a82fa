#include "execute/sweep/cone.hpp"

#include "tmbpy/error.hpp"

namespace tmbpy {

Cone ConeFinder::operator()(std::vector<NodeId> wanted) {
  Cone cone{std::move(wanted), {}, {}};
  const Node* const nodes = &graph_[0];
  const NodeId last = graph_.size() - 1;
  const bool* const is_computed = is_computed_ ? is_computed_->data() : nullptr;
  bool* const is_seen = is_seen_.data();
  const auto enter = [&](NodeId id) __attribute__((always_inline)) {
    if (is_seen[id] || nodes[id].op == Op::constant) return false;
    is_seen[id] = true;
    // Nodes are reached roughly in their order, but not so evenly that the processor could foresee it.
    constexpr NodeId far_ahead = 1024;
    prefetch(nodes[std::min(id + far_ahead, last)]);
    if (nodes[id].op != Op::input && (!is_computed || is_computed[id])) return true;
    cone.leaves.push_back(id);
    return false;
  };
  Buffer<NodeId> path, next_operands;  // the second for nodes that have more than two
  for (NodeId id : cone.wanted) {
    for (bool is_new = true, is_open = enter(id); is_open;) {
      NodeId below = no_node;
      if (const Node& node = nodes[id]; node.arity == 2) {
        below = enter(node.operands[0])   ? node.operands[0]
                : enter(node.operands[1]) ? node.operands[1]
                                          : no_node;
      } else {
        const NodeRange operands = graph_.operands(id);
        NodeId k = is_new ? 0 : next_operands.back();
        if (!is_new) next_operands.pop_back();
        while (k < operands.size() && !enter(operands.first[k])) ++k;
        if (k < operands.size()) below = operands.first[k], next_operands.push_back(k + 1);
      }
      if ((is_new = below != no_node)) {
        path.push_back(std::exchange(id, below));
        continue;
      }
      cone.computed.push_back(id);
      if (cone.computed.size() % (1 << 16) == 0) poll_interrupt();
      if ((is_open = !path.empty())) id = path.back(), path.pop_back();
    }
  }
  for (const NodeId id : cone.leaves) is_seen_[id] = false;
  for (const NodeId id : cone.computed) is_seen_[id] = false;
  return cone;
}

}  // namespace tmbpy
