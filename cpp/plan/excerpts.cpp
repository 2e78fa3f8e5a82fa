#include "plan/excerpts.hpp"

#include <numeric>

#include "base/disjoint_sets.hpp"
#include "plan/graph_copy.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy {

Excerpts::Excerpts(Recording recording) : recording_(std::move(recording)) {
  constexpr std::size_t most_reads = 128;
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
                         const double* values, const Rest& rest) {
  std::vector<NodeId> tops;
  for (const Index k : summands) tops.push_back(summands_.at(k).node);
  const Cone cone = (*find_cone_)(tops);
  GraphCopy copy(recording_.graph, static_cast<Index>(inputs.size()) + rest.size, images_);
  Graph& graph = copy.graph;
  std::vector<bool> is_random;
  for (const NodeId leaf : cone.leaves) images_[leaf] = no_node;
  for (const Index input : inputs) {
    is_random.push_back(recording_.is_random.at(input));
    images_[input] = static_cast<NodeId>(is_random.size()) - 1;
  }
  for (const NodeId leaf : cone.leaves)
    if (images_[leaf] == no_node) images_[leaf] = graph.constant(values[leaf]);
  for (const NodeId id : cone.computed) {
    copy.add(id);
  }
  NodeId total = graph.constant(0);
  for (const Index k : summands) {
    const NodeId weight = graph.constant(summands_[k].weight.factor);
    total = graph.add(total, graph.multiply(images_[summands_[k].node], weight));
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
  return {std::move(graph), std::move(is_random), total, {}, {}, {}};
}

}  // namespace tmbpy
