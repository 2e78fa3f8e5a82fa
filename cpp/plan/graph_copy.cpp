#include "plan/graph_copy.hpp"

#include <algorithm>

#include "ir/formula.hpp"
#include "ir/primitives.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy {

NodeId GraphCopy::add(NodeId id) {
  if (id % (1 << 16) == 0) poll_interrupt();
  operands_.clear();
  for (const NodeId x : source.operands(id))
    operands_.push_back(source.is_constant(x) ? graph.constant(source[x].value()) : images[x]);
  return images[id] = image_of(id, source[id]);
}

NodeId GraphCopy::image_of(NodeId id, const Node& node) {
  if (node.op == Op::input) return id;
  if (node.op == Op::call) return image_of_call(source.function(node), node.partial);
  return copy_node(source, id, operands_, graph);
}

NodeId GraphCopy::image_of_call(const Function& function, int partial) {
  const auto is_constant = [&](NodeId x) { return graph.is_constant(x); };
  if (partial == 0 && &function == &primitive::select && is_constant(operands_[0]))
    return operands_[graph[operands_[0]].value() != 0 ? 1 : 2];
  if (partial > 0 || !std::all_of(operands_.begin(), operands_.end(), is_constant))
    return graph.call(function, operands_.data(), partial);
  double x[max_arity] = {};
  std::transform(operands_.begin(), operands_.end(), x, [&](NodeId id) { return graph[id].value(); });
  return graph.constant(partials_at(function, x, 0, 0)[0]);
}

}  // namespace tmbpy
