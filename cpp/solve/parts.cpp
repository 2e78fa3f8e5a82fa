#include "solve/parts.hpp"

#include <map>

#include "base/disjoint_sets.hpp"

namespace tmbpy::solve {

std::vector<Part> find_parts(const Callback& callback, Index first, bool are_paired) {
  const Graph& graph = callback.formula.graph;
  const Nodes& outputs = callback.formula.outputs;
  std::vector<bool> varies(first, false);
  varies.resize(callback.variable_count, true);
  varies = readers_of(graph, varies);
  DisjointSets sets(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    for (const NodeId operand : graph.operands(id))
      if (varies[operand]) sets.join(id, operand);
  }
  const auto pair_of = [&](NodeId k) { return static_cast<NodeId>(first + k); };
  for (NodeId k = 0; are_paired && k < outputs.size(); ++k)
    if (varies[outputs[k]]) sets.join(outputs[k], pair_of(k));

  std::map<NodeId, Part> by_leader;
  for (const NodeId id : node_run(first, callback.variable_count - first))
    by_leader[sets.leader(id)].variables.push_back(id);
  for (NodeId k = 0; k < outputs.size(); ++k)
    by_leader[sets.leader(are_paired ? pair_of(k) : outputs[k])].outputs.push_back(k);
  std::vector<Part> parts;
  for (auto& [leader, part] : by_leader) parts.push_back(std::move(part));
  return parts;
}

}  // namespace tmbpy::solve
