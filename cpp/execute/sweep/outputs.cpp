#include "execute/sweep/outputs.hpp"

#include <algorithm>
#include <queue>

#include "tmbpy/error.hpp"

namespace tmbpy {

Outputs::Outputs(const Schedule& schedule, const std::vector<double>& x)
    : schedule_(schedule), input_count_(x.size()), sweep_(schedule) {
  for (Slot slot = 0; slot < schedule.leaves.size(); ++slot) sweep_.values[slot] = x[schedule.leaves[slot]];
  sweep_.forward();
}

void Outputs::break_ties() {
  if (!sweep_.has_ties()) return;
  sweep_.break_ties([&](Slot leaf) { return nearby_value(sweep_.values[leaf], schedule_.leaves[leaf]); },
                    false);
}

std::vector<double> Outputs::values() const {
  std::vector<double> values;
  for (Slot slot : schedule_.outputs) values.push_back(sweep_.values[slot]);
  return values;
}

std::vector<double> Outputs::tangents(const std::vector<double>& directions, Index count) {
  break_ties();
  const LaneSweeps& sweeps = choose_sweeps(count, schedule_.size());
  const std::size_t output_count = schedule_.outputs.size();
  std::vector<double> result(output_count * count), tangents(std::size_t{schedule_.size()} * sweeps.width);
  for (Index first = 0; first < count; first += sweeps.width) {
    const Index used = std::min<Index>(sweeps.width, count - first);
    for (std::size_t slot = 0; slot < schedule_.leaves.size(); ++slot) {
      for (Index lane = 0; lane < used; ++lane) {
        tangents[slot * sweeps.width + lane] =
            directions[(first + lane) * input_count_ + schedule_.leaves[slot]];
      }
    }
    sweep_.forward_directions(sweeps, tangents.data());
    for (std::size_t k = 0; k < output_count; ++k) {
      for (Index lane = 0; lane < used; ++lane) {
        result[(first + lane) * output_count + k] =
            tangents[std::size_t{schedule_.outputs[k]} * sweeps.width + lane];
      }
    }
  }
  return result;
}

std::vector<double> Outputs::gradient(const std::vector<double>& weights) {
  break_ties();
  std::vector<double> adjoints(schedule_.size()), gradient(input_count_);
  for (std::size_t k = 0; k < weights.size(); ++k) adjoints[schedule_.outputs[k]] += weights[k];
  sweep_.reverse(adjoints.data());
  for (Slot slot = 0; slot < schedule_.leaves.size(); ++slot)
    gradient[schedule_.leaves[slot]] = adjoints[slot];
  return gradient;
}

void Outputs::for_each_row(const std::vector<std::int32_t>& columns, const RowVisitor& visit) {
  break_ties();
  const Edges edges = sweep_.edges();
  const std::size_t leaf_count = schedule_.leaves.size();
  std::vector<bool> varies(schedule_.size()), is_waiting(schedule_.size());
  auto call = schedule_.calls.begin();
  for (Slot n = 0; n < schedule_.size(); ++n) {
    if (call != schedule_.calls.end() && n == call->begin) {
      const bool any =
          std::any_of(call->inputs.begin(), call->inputs.end(), [&](Slot x) -> bool { return varies[x]; });
      std::fill(varies.begin() + n, varies.begin() + call->end, any);
      n = call++->end - 1;
      continue;
    }
    bool found = n < leaf_count && columns[schedule_.leaves[n]] >= 0;
    for (std::uint32_t e = edges.starts[n]; e < edges.starts[n + 1] && !found; ++e)
      found = varies[edges.sources[e]];
    varies[n] = found;
  }

  std::vector<double> weights(schedule_.size()), row_values;
  std::vector<std::int32_t> row_columns;
  std::priority_queue<Slot> waiting;
  const auto add = [&](Slot slot, double weight) {
    if (!varies[slot]) return;
    if (!is_waiting[slot]) waiting.push(slot);
    is_waiting[slot] = true;
    weights[slot] += weight;
  };
  // All the results of a subgraph are passed at once, from the last that waits.
  const auto pass_site = [&](Slot result) {
    CallSite& site = *std::partition_point(sweep_.sites.begin(), sweep_.sites.end(),
                                           [&](const CallSite& each) { return each.call.end <= result; });
    site.reverse(weights.data());
    for (; !waiting.empty() && waiting.top() >= site.call.begin; waiting.pop())
      is_waiting[waiting.top()] = false;
    std::fill(&weights[site.call.begin], &weights[result] + 1, 0);
    for (const Slot input : site.call.inputs)
      if (weights[input] != 0) add(input, 0);
  };
  for (std::size_t k = 0; k < schedule_.outputs.size(); ++k) {
    row_columns.clear();
    row_values.clear();
    for (add(schedule_.outputs[k], 1); !waiting.empty();) {
      const Slot n = waiting.top();
      if (n >= leaf_count && edges.starts[n] == edges.starts[n + 1]) {
        pass_site(n);
        continue;
      }
      const double weight = weights[n];
      waiting.pop();
      is_waiting[n] = false;
      weights[n] = 0;
      if (n < leaf_count) {
        row_columns.push_back(columns[schedule_.leaves[n]]);
        row_values.push_back(weight);
      }
      for (std::uint32_t e = edges.starts[n]; e < edges.starts[n + 1]; ++e) {
        if (edges.partials[e] != 0) add(edges.sources[e], strong_multiply(edges.partials[e], weight));
      }
    }
    visit(static_cast<Index>(k), static_cast<Index>(row_columns.size()), row_columns.data(),
          row_values.data());
    poll_interrupt();
  }
}

}  // namespace tmbpy
