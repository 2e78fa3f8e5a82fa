#include "execute/sweep/coefficients.hpp"

#include <utility>

#include "ir/primitives.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy {

void Coefficients::append(Scaled x) {
  if (initial_.size() == no_node)
    fail(ErrorKind::memory, "the model's terms hold more numbers than 32 bits can address");
  if (!x.is_constant()) links_.push_back({static_cast<std::uint32_t>(initial_.size()), x.node});
  initial_.push_back(x.factor);
}

void Coefficients::make_schedule(const Graph& graph, const Demand& demand) {
  std::vector<NodeId> nodes;
  nodes.reserve(links_.size());
  for (const Link& link : links_) nodes.push_back(link.source);
  schedule_ = Schedule(graph, std::move(nodes), demand);
  const std::vector<Slot> slots = std::move(schedule_.outputs);
  for (std::size_t k = 0; k < links_.size(); ++k) links_[k].source = slots[k];

  Zeros<std::uint64_t> read(schedule_.size());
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
  for (const Link& link : links_) coefficients[link.place] = initial_[link.place] * slot_values[link.source];
}

void Coefficients::pull_back(double* sensitivities, double* slot_weights) const {
  for (const Link& link : links_)
    slot_weights[link.source] +=
        strong_multiply(initial_[link.place], std::exchange(sensitivities[link.place], 0));
}

}  // namespace tmbpy
