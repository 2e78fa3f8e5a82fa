#include "execute/general/general_part.hpp"

namespace tmbpy {

GeneralPart::GeneralPart(const Graph& graph, NodeId total, const std::function<bool(NodeId)>& is_fixed,
                         const std::vector<std::int32_t>& inner_positions, Coefficients& coefficients)
    : schedule(graph, {total}, is_fixed), first_coefficient(coefficients.size()) {
  for (NodeId leaf : schedule.leaves) {
    positions.push_back(is_fixed(leaf) ? -1 : inner_positions[leaf]);
    if (is_fixed(leaf)) coefficients.append({1, leaf});
  }

  has_slope.resize(schedule.size());
  has_slope[schedule.outputs[0]] = true;
  for (const Schedule::Call& call : schedule.calls) {
    for (Slot input : call.inputs) has_slope[input] = true;
  }
  for (auto run = schedule.runs.rbegin(); run != schedule.runs.rend(); ++run) {
    for (Slot n = run->end; n-- > run->begin;) {
      for (std::uint32_t first = schedule.starts[n], e = first; has_slope[n] && e < schedule.starts[n + 1];
           ++e) {
        if (!run->function || next_partial(*run->function, 0, static_cast<int>(e - first)) >= 0)
          has_slope[schedule.sources[e]] = true;
      }
    }
  }
}

}  // namespace tmbpy
