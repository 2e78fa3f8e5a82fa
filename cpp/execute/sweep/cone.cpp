#include "execute/sweep/cone.hpp"

#include "tmbpy/error.hpp"

namespace tmbpy {

Cone ConeFinder::operator()(std::vector<NodeId> wanted) {
  Cone cone{std::move(wanted), {}, {}};
  struct Visit {
    NodeId id, next_operand;
  };
  Buffer<Visit> path;
  const auto enter = [&](NodeId id) {
    if (is_seen_[id] || graph_.is_constant(id)) return false;
    is_seen_[id] = true;
    // Nodes are reached roughly in their order, but not so evenly that the processor could foresee it.
    constexpr NodeId far_ahead = 1024;
    prefetch(graph_[std::min(id + far_ahead, graph_.size() - 1)]);
    if (graph_[id].op != Op::input && (!is_computed_ || (*is_computed_)[id])) return true;
    cone.leaves.push_back(id);
    return false;
  };
  for (const NodeId top : cone.wanted) {
    if (!enter(top)) continue;
    for (Visit at{top, 0};;) {
      const NodeRange operands = graph_.operands(at.id);
      while (at.next_operand < operands.size() && !enter(operands.first[at.next_operand])) ++at.next_operand;
      if (at.next_operand < operands.size()) {
        path.push_back({at.id, at.next_operand + 1});
        at = {operands.first[at.next_operand], 0};
        continue;
      }
      cone.computed.push_back(at.id);
      if (cone.computed.size() % (1 << 16) == 0) poll_interrupt();
      if (path.empty()) break;
      at = path.back();
      path.pop_back();
    }
  }
  for (const NodeId id : cone.leaves) is_seen_[id] = false;
  for (const NodeId id : cone.computed) is_seen_[id] = false;
  return cone;
}

}  // namespace tmbpy
