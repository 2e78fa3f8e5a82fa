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
  for (Index k = 0, count = std::min<Index>(general_summand_count, 101); k < count; ++k) {
    general_sample.push_back(grouping.rest[k * general_summand_count / count].node);
  }
  std::sort(general_sample.begin(), general_sample.end());

  if (!grouping.rest.empty()) {
    // The nodes added so far are coefficients. Those of the sum vary if an operand does.
    const NodeId first_new = graph.size(), total = add_up(graph, grouping.rest);
    std::vector<bool> is_new_and_fixed(graph.size() - dependence.size(), true);
    const auto is_fixed = [&](NodeId id) -> bool {
      return id < dependence.size() ? dependence.is_fixed(id) : is_new_and_fixed[id - dependence.size()];
    };
    for (NodeId id = first_new; id < graph.size(); ++id) {
      const NodeRange operands = graph.operands(id);
      is_new_and_fixed[id - dependence.size()] = std::all_of(operands.begin(), operands.end(), is_fixed);
    }
    general = GeneralPart(graph, total, is_fixed, inner_positions, coefficients);
  }
  coefficients.make_schedule(graph);
}

}  // namespace tmbpy
