#include "plan/decomposition.hpp"

#include <algorithm>

namespace tmbpy {

Decomposition::Decomposition(Graph& graph, NodeId objective, const std::vector<bool>& is_inner, bool batch,
                             bool for_laplace) {
  for (const bool inner : is_inner) {
    inner_positions.push_back(inner ? static_cast<std::int32_t>(inner_count++) : -1);
    outer_positions.push_back(inner ? -1 : static_cast<std::int32_t>(outer_count++));
  }

  const Dependence dependence(graph, objective, inner_positions);
  WeightedSum sum = cut_into_summands(graph, objective, dependence);
  coefficients.append(sum.constant);
  Grouping grouping = batch ? group_terms(graph, dependence, sum.summands) : Grouping{{}, sum.summands};
  sum = {};
  batched = BatchedPart(graph, dependence, inner_positions, inner_count, std::move(grouping.groups),
                        for_laplace, coefficients);

  general_summand_count = static_cast<Index>(grouping.rest.size());
  constexpr Index sample_size =
      101;  // enough for percentages, and prime, so that it does not beat with a loop
  for (Index k = 0, count = std::min(general_summand_count, sample_size); k < count; ++k) {
    general_sample.push_back(grouping.rest[k * general_summand_count / count].node);
  }
  std::sort(general_sample.begin(), general_sample.end());

  if (!grouping.rest.empty()) {
    // `dependence` cannot say which nodes of the sum vary: some are new, and others were there but unused.
    const NodeId total = add_up(graph, grouping.rest);
    std::vector<bool> varies = is_inner;
    varies.resize(graph.size());
    for (auto id = static_cast<NodeId>(is_inner.size()); id < graph.size(); ++id) {
      const NodeRange operands = graph.operands(id);
      varies[id] = std::any_of(operands.begin(), operands.end(), [&](NodeId x) -> bool { return varies[x]; });
    }
    const auto is_fixed = [&](NodeId id) { return !varies[id]; };
    general = GeneralPart(graph, total, is_fixed, inner_positions, coefficients);
  }
  coefficients.make_schedule(graph);
}

}  // namespace tmbpy
