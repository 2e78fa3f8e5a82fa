#include "execute/sweep/coefficients.hpp"

#include <algorithm>
#include <utility>

#include "execute/sweep/rows.hpp"
#include "ir/primitives.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy {

void Coefficients::append(Scaled x) {
  if (initial_.size() == no_node)
    fail(ErrorKind::memory, "the model's terms hold more numbers than 32 bits can address");
  if (!x.is_constant()) links_.push_back({static_cast<std::uint32_t>(initial_.size()), x.node});
  initial_.push_back(x.factor);
}

void Coefficients::make_schedule(Graph& graph, const Demand& demand) {
  // Each node once, and in the graph's order, so that planning runs through memory in order too.
  std::vector<bool> is_linked(graph.size());
  for (const Link& link : links_) is_linked[link.source] = true;
  std::vector<NodeId> nodes;
  for (NodeId id = 0; id < graph.size(); ++id)
    if (is_linked[id]) nodes.push_back(id);
  if (!nodes.empty()) gather_rows(graph, nodes, demand.order);
  schedule_ = Schedule(graph, nodes, demand);
  Buffer<Slot> slots(nodes.empty() ? 0 : nodes.back() + 1);
  for (std::size_t k = 0; k < nodes.size(); ++k) slots[nodes[k]] = schedule_.outputs[k];
  schedule_.outputs = {};
  for (Link& link : links_) link.source = slots[link.source];

  Buffer<std::uint64_t> read(schedule_.size());
  for (Slot leaf = 0; leaf < schedule_.leaves.size(); ++leaf) read[leaf] = bit(leaf);
  for (const SlotRun& run : schedule_.runs) {
    std::uint64_t& all = leaves_read_.emplace_back();
    for (Slot n = run.begin; n < run.end; ++n) {
      const NodeRange sources = schedule_.sources_of(n, n + 1);
      std::uint64_t own =
          sources.size() == 0 ? read[n - 1] : 0;  // the first of several results has the sources
      for (const Slot source : sources) own |= read[source];
      all |= read[n] = own;
    }
  }
}

std::vector<bool> Coefficients::runs_reading(std::uint64_t leaves) const {
  std::vector<bool> runs;
  for (const std::uint64_t read : leaves_read_) runs.push_back((read & leaves) != 0);
  return runs;
}

void Coefficients::refresh(const double* slot_values, double* coefficients) const {
  for (std::size_t k = 0; k < links_.size(); ++k) {
    prefetch(slot_values[links_[std::min(k + 4 * steps_ahead, links_.size() - 1)].source]);
    coefficients[links_[k].place] = initial_[links_[k].place] * slot_values[links_[k].source];
  }
}

void Coefficients::pull_back(double* sensitivities, double* slot_weights) const {
  const Link* links = links_.data();
  const auto take = [sensitivities, factors = initial_.data()](const Link& link) {
    return strong_multiply(factors[link.place], std::exchange(sensitivities[link.place], 0));
  };
  // Where many links share few sources, they take turns among copies, so that no sum waits for the last.
  constexpr std::size_t copies = 8, most_sources = 1024;
  std::size_t k = 0;
  if (const std::size_t count = schedule_.size();
      count <= most_sources && links_.size() > 2 * copies * count) {
    std::vector<double> sums(copies * count);
    for (const std::size_t end = links_.size(); k + copies <= end; k += copies) {
#pragma GCC unroll 8
      for (std::size_t c = 0; c < copies; ++c) sums[c + copies * links[k + c].source] += take(links[k + c]);
    }
    for (std::size_t j = 0; j < sums.size(); ++j) slot_weights[j / copies] += sums[j];
  }
  for (; k < links_.size(); ++k) {
    prefetch(slot_weights[links[std::min(k + 4 * steps_ahead, links_.size() - 1)].source]);
    slot_weights[links[k].source] += take(links[k]);
  }
}

}  // namespace tmbpy
