#include "plan/decomposition.hpp"

#include <algorithm>
#include <optional>

#include "base/disjoint_sets.hpp"

namespace tmbpy {

Decomposition::Decomposition(const std::shared_ptr<Graph>& shared, NodeId objective,
                             const std::vector<bool>& is_inner, bool for_laplace, PlanSettings settings) {
  Graph& graph = *shared;
  for (const bool inner : is_inner) {
    inner_positions.push_back(inner ? static_cast<std::int32_t>(inner_count++) : -1);
    outer_positions.push_back(inner ? -1 : static_cast<std::int32_t>(outer_count++));
  }

  std::optional<const Dependence> known(std::in_place, graph, objective, inner_positions);
  const Dependence& dependence = *known;
  WeightedSum sum = cut_into_summands(graph, objective, dependence);
  coefficients.append(sum.constant);
  Grouping grouping =
      settings.batches ? group_terms(graph, dependence, sum.summands) : Grouping{{}, sum.summands};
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
    general = GeneralPart(shared, dependence, grouping.rest, inner_positions,
                          {settings.fits, for_laplace ? 2 : 1}, coefficients);
  }
  known.reset();  // its pages serve the schedule
  coefficients.make_schedule(graph, {for_laplace ? settings.fits : 0});
}

std::vector<std::uint32_t> Decomposition::separate_parts() const {
  DisjointSets parts(inner_count);
  for (std::size_t k = 0; k < general.leaders.size(); ++k)
    parts.join(general.positions[k], general.leaders[k]);
  for (const Batch& batch : batched.batches) {
    for (Index term = 0; term < batch.count; ++term) {
      const std::int32_t home = batched.home(batch, term);
      batched.for_each_column(batch, term, [&](std::int32_t column) { parts.join(home, column); });
    }
  }
  return std::move(parts).leaders();
}

}  // namespace tmbpy
