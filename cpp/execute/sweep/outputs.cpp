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
  const std::size_t output_count = schedule_.outputs.size();
  std::vector<double> result(output_count * count);
  SweepLanes lanes;
  for (Index first = 0; first < count; first += lanes.count()) {
    lanes.start(schedule_, 1, SweepLanes::choose_vectors(count - first, schedule_.size()));
    const int used = static_cast<int>(std::min<Index>(lanes.count(), count - first));
    for (int lane = 0; lane < used; ++lane) {
      const Lane tangents = lanes.of_values(lanes.s, lane);
      for (Slot slot = 0; slot < schedule_.leaves.size(); ++slot)
        tangents[slot] = directions[(first + lane) * input_count_ + schedule_.leaves[slot]];
    }
    sweep_.forward(lanes);
    for (int lane = 0; lane < used; ++lane) {
      const Lane tangents = lanes.of_values(lanes.s, lane);
      for (std::size_t k = 0; k < output_count; ++k)
        result[(first + lane) * output_count + k] = tangents[schedule_.outputs[k]];
    }
  }
  return result;
}

std::vector<double> Outputs::gradient(const std::vector<double>& weights) {
  break_ties();
  std::vector<double> gradient(input_count_);
  double* adjoints = sweep_.clear_adjoints();
  for (std::size_t k = 0; k < weights.size(); ++k) adjoints[schedule_.outputs[k]] += weights[k];
  sweep_.reverse();
  for (Slot slot = 0; slot < schedule_.leaves.size(); ++slot)
    gradient[schedule_.leaves[slot]] = adjoints[slot];
  return gradient;
}

bool Outputs::for_each_row(const std::vector<std::int32_t>& columns, const RowVisitor& visit) {
  break_ties();
  const std::size_t leaf_count = schedule_.leaves.size();
  std::vector<bool> varies(schedule_.size()), is_waiting(schedule_.size());
  for (Slot n = 0; n < leaf_count; ++n) varies[n] = columns[schedule_.leaves[n]] >= 0;
  for (const SlotRun& run : schedule_.runs) {
    for (Slot n = run.begin; n < run.end; ++n) {
      const NodeRange sources = schedule_.sources_of(n, n + 1);
      varies[n] = sources.size() == 0 ? varies[run.begin]  // a later result of a subgraph
                                      : std::any_of(sources.begin(), sources.end(),
                                                    [&](Slot x) -> bool { return varies[x]; });
    }
  }

  double* const weights = sweep_.clear_adjoints();
  std::vector<double> row_values;
  std::vector<std::int32_t> row_columns;
  std::priority_queue<Slot> waiting;
  const auto wait_for = [&](Slot slot) {
    if (!varies[slot]) weights[slot] = 0;
    if (weights[slot] == 0 || is_waiting[slot]) return;
    is_waiting[slot] = true;
    waiting.push(slot);
  };
  for (std::size_t k = 0; k < schedule_.outputs.size(); ++k) {
    row_columns.clear();
    row_values.clear();
    weights[schedule_.outputs[k]] = 1;
    for (wait_for(schedule_.outputs[k]); !waiting.empty();) {
      const Slot n = waiting.top();
      if (n < leaf_count) {
        row_columns.push_back(columns[schedule_.leaves[n]]);
        row_values.push_back(weights[n]);
      }
      const auto [begin, end] = n < leaf_count ? std::pair(n, n + 1) : sweep_.reverse_one(n);
      for (; !waiting.empty() && waiting.top() >= begin; waiting.pop())
        is_waiting[waiting.top()] = false, weights[waiting.top()] = 0;
      for (const Slot source : schedule_.sources_of(begin, end)) wait_for(source);
    }
    if (!visit(static_cast<Index>(k), static_cast<Index>(row_columns.size()), row_columns.data(),
               row_values.data()))
      return false;
    poll_interrupt();
  }
  return true;
}

}  // namespace tmbpy
