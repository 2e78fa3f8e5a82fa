#include "execute/sweep/outputs.hpp"

#include <algorithm>
#include <utility>

#include "ir/primitives.hpp"
#include "numeric/sparse/bit_queue.hpp"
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

// A node's slopes are taken from the sweep when a row first passes it, and kept for the other rows.
bool Outputs::for_each_row(const std::vector<std::int32_t>& columns, const RowVisitor& visit) {
  break_ties();
  enum State : std::uint8_t { fixed, varies, has_slopes };
  const Slot size = schedule_.size(), leaf_count = static_cast<Slot>(schedule_.leaves.size());
  const auto is_later_result = [&](Slot n) { return n < size && schedule_.sources_of(n, n + 1).size() == 0; };
  Buffer<std::uint8_t> states(size);
  for (Slot n = 0; n < leaf_count; ++n) states[n] = columns[schedule_.leaves[n]] >= 0;
  for (Slot n = schedule_.first_computed(); n < size; ++n) {
    std::uint8_t state = is_later_result(n) ? states[n - 1] : 0;
    for (const Slot source : schedule_.sources_of(n, n + 1)) state |= states[source];
    states[n] = state;
  }

  double* const adjoints = sweep_.clear_adjoints();
  Buffer<double> weights(size), slopes(schedule_.sources.size());
  std::vector<double> row_values;
  std::vector<std::int32_t> row_columns;
  sparse::BitQueue waiting(size);
  const auto add = [&](Slot slot, double weight) {
    if (states[slot] != fixed && weight != 0) weights[slot] += weight, waiting.insert(slot);
  };
  const auto take = [&](Slot slot) { return waiting.erase(slot), std::exchange(weights[slot], 0); };
  const auto pass_subgraph = [&](Slot last) {
    Slot first = last;
    while (is_later_result(first)) --first;
    for (Slot n = first; n <= last; ++n) adjoints[n] = take(n);
    const auto [begin, end] = sweep_.reverse_one(last);
    std::fill(adjoints + begin, adjoints + end, 0);
    for (const Slot source : schedule_.sources_of(begin, end))
      add(source, std::exchange(adjoints[source], 0));
  };
  const auto pass_node = [&](Slot n) {
    const std::uint32_t first = schedule_.starts[n], end = schedule_.starts[n + 1];
    if (std::exchange(states[n], has_slopes) != has_slopes) {
      adjoints[n] = 1, sweep_.reverse_one(n), adjoints[n] = 0;
      for (std::uint32_t e = first; e < end; ++e)
        slopes[e] = std::exchange(adjoints[schedule_.sources[e]], 0);
    }
    const double weight = take(n);
    for (std::uint32_t e = first; e < end; ++e) add(schedule_.sources[e], strong_multiply(weight, slopes[e]));
  };
  for (std::size_t k = 0; k < schedule_.outputs.size(); ++k) {
    row_columns.clear();
    row_values.clear();
    for (add(schedule_.outputs[k], 1); !waiting.empty();) {
      if (const auto n = static_cast<Slot>(waiting.largest()); n >= leaf_count) {
        is_later_result(n) || is_later_result(n + 1) ? pass_subgraph(n) : pass_node(n);
      } else {
        row_columns.push_back(columns[schedule_.leaves[n]]);
        row_values.push_back(take(n));
      }
    }
    if (!visit(static_cast<Index>(k), static_cast<Index>(row_columns.size()), row_columns.data(),
               row_values.data()))
      return false;
    poll_interrupt();
  }
  return true;
}

}  // namespace tmbpy
