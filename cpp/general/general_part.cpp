#include "general/general_part.hpp"

namespace tmbpy {

GeneralPart::GeneralPart(const Graph& graph, NodeId total, const std::function<bool(NodeId)>& is_fixed,
                         const std::vector<std::int32_t>& inner_positions, Coefficients& coefficients)
    : schedule(graph, {total}, is_fixed), first_coefficient(coefficients.size()) {
  for (NodeId leaf : schedule.leaves) {
    positions.push_back(is_fixed(leaf) ? -1 : inner_positions[leaf]);
    if (is_fixed(leaf)) coefficients.append({1, leaf});
  }
}

}  // namespace tmbpy
