#include "plan/excerpts.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "analysis/bottlenecks.hpp"
#include "base/disjoint_sets.hpp"
#include "plan/graph_copy.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy {

void Excerpts::set_bottlenecks_apart() {
  auto& [source, is_random, objective, reports, branches, branch_values] = recording_;
  const std::vector<NodeId> nodes = find_bottlenecks(source, objective, is_random);
  if (nodes.empty()) return;
  std::vector<std::int32_t> positions;
  for (const bool is_effect : is_random) positions.push_back(is_effect ? 0 : -1);
  const Dependence dependence(source, objective, positions);
  for (const NodeId id : nodes) is_linear.push_back(dependence.is_affine(id));
  images_.resize(source.size());
  GraphCopy copy(source, static_cast<Index>(is_random.size() + nodes.size()), images_);
  for (NodeId id = 0; id <= objective; ++id) {
    copy.add(id);
    if (formulas_.size() == nodes.size() || nodes[formulas_.size()] != id) continue;
    formulas_.push_back(std::exchange(images_[id], static_cast<NodeId>(is_random.size())));
    is_random.push_back(true);
  }
  objective = images_[objective];
  source = std::move(copy.graph);
}

Excerpts::Excerpts(Recording recording) : recording_(std::move(recording)) {
  constexpr std::size_t most_reads = 128;
  set_bottlenecks_apart();
  Graph& graph = recording_.graph;
  const auto input_count = static_cast<NodeId>(recording_.is_random.size());
  std::vector<std::int32_t> all(input_count);
  std::iota(all.begin(), all.end(), 0);
  summands_ =
      cut_into_summands(graph, recording_.objective, Dependence(graph, recording_.objective, all)).summands;
  std::vector<NodeId> tops;
  for (Summand& summand : summands_) {
    if (!summand.weight.is_constant()) summand.node = graph.multiply(summand.node, summand.weight.node);
    tops.push_back(summand.node);
  }
  for (Index k = 0; k < bottleneck_count(); ++k)
    tops.push_back(graph.add(formulas_[k], static_cast<NodeId>(input_count - bottleneck_count() + k)));

  struct Facts {
    SmallSets::Id reads;
    NodeId home = no_node;
    bool reads_fixed;
  };
  std::vector<Facts> facts(graph.size());
  SmallSets sets(most_reads);
  DisjointSets parts(input_count);
  const std::vector<std::uint8_t> uses = graph.count_uses(tops);
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (id % (1 << 16) == 0) poll_interrupt();
    if (!uses[id]) continue;
    Facts& own = facts[id];
    if (id < input_count) own = {sets.single(id), id, !recording_.is_random[id]};
    for (const NodeId operand : graph.operands(id)) {
      if (const Facts& other = facts[operand]; other.home != no_node) {
        own = {sets.unite(own.reads, other.reads),
               own.home == no_node ? other.home : parts.join(own.home, other.home),
               own.reads_fixed || other.reads_fixed};
      }
    }
  }
  for (NodeId id = 0; id < input_count; ++id) input_parts.push_back(parts.leader(id));
  for (const NodeId id : tops) {
    if (const SmallSets::Id set = facts[id].reads; set != SmallSets::too_large)
      reads.insert(reads.end(), sets[set].begin(), sets[set].end());
    starts.push_back(static_cast<Index>(reads.size()));
    reads_fixed.push_back(facts[id].reads_fixed);
    summand_parts.push_back(input_parts[facts[id].home]);
  }
  images_.resize(graph.size());
  find_cone_ = std::make_unique<ConeFinder>(graph, nullptr);
}

Recording Excerpts::take(const std::vector<Index>& summands, const std::vector<Index>& inputs,
                         const double* values, const Rest& rest, bool is_tilted) {
  const auto plain_count = static_cast<Index>(summands_.size());
  const auto first_formula = std::lower_bound(summands.begin(), summands.end(), plain_count);
  std::vector<NodeId> tops, reports;
  for (const Index k : summands)
    tops.push_back(0 <= k && k < plain_count ? summands_[k].node : formulas_.at(k - plain_count));
  Cone cone = (*find_cone_)(tops);
  const Index tilt_count = is_tilted ? summands.end() - first_formula : 0;
  GraphCopy copy(recording_.graph, static_cast<Index>(inputs.size()) + tilt_count + rest.size, images_);
  Graph& graph = copy.graph;
  std::vector<bool> is_random;
  for (const NodeId leaf : cone.leaves) images_[leaf] = no_node;
  for (const Index input : inputs) {
    is_random.push_back(recording_.is_random.at(input));
    images_[input] = static_cast<NodeId>(is_random.size()) - 1;
  }
  for (const NodeId leaf : cone.leaves)
    if (images_[leaf] == no_node) images_[leaf] = graph.constant(values[leaf]);
  if (first_formula != summands.end()) std::sort(cone.computed.begin(), cone.computed.end());
  NodeId total = graph.constant(0);
  auto next = first_formula;
  for (const NodeId id : cone.computed) {
    copy.add(id);
    if (next == summands.end() || formulas_[*next - plain_count] != id) continue;
    images_[recording_.is_random.size() - formulas_.size() + (*next++ - plain_count)] = images_[id];
    if (!is_tilted) continue;
    total = graph.add(total, graph.multiply(images_[id], static_cast<NodeId>(is_random.size())));
    reports.push_back(images_[id]), is_random.push_back(false);
  }
  for (auto k = summands.begin(); k != first_formula; ++k) {
    const NodeId weight = graph.constant(summands_[*k].weight.factor);
    total = graph.add(total, graph.multiply(images_[summands_[*k].node], weight));
  }

  std::vector<NodeId> ends(rest.size);
  std::iota(ends.begin(), ends.end(), 0);
  for (const NodeId j : ends) {
    const double* column = rest.curvature + j * rest.size;
    double centre = 0;
    for (const NodeId i : ends) centre += column[i] * values[inputs.at(i)];
    const NodeId pull = graph.add(graph.linear(ends, column), graph.constant(-centre));
    const NodeId slope =
        graph.add(graph.multiply(pull, graph.constant(0.5)), static_cast<NodeId>(is_random.size()));
    total = graph.add(total, graph.multiply(graph.add(j, graph.constant(-values[inputs[j]])), slope));
    is_random.push_back(false);
  }
  return {std::move(graph), std::move(is_random), total, std::move(reports), {}, {}};
}

}  // namespace tmbpy
