#include "plan/variants.hpp"

#include <algorithm>
#include <numeric>

#include "analysis/summands.hpp"
#include "ir/primitives.hpp"
#include "plan/graph_copy.hpp"

namespace tmbpy {
namespace {

constexpr Index nobody = -1, several = -2;

// Copies a variant's summands into `graph`, and adds them up by owner. The last sum is of those without one.
std::optional<std::vector<NodeId>> add_variant(Graph& graph, Recording variant,
                                               const std::vector<Index>& owners) {
  Graph& source = variant.graph;
  std::vector<std::int32_t> all(owners.size());
  std::iota(all.begin(), all.end(), 0);
  const WeightedSum sum =
      cut_into_summands(source, variant.objective, Dependence(source, variant.objective, all));
  std::vector<NodeId> tops{to_node(source, sum.constant)};
  for (const Summand& summand : sum.summands)
    tops.push_back(source.multiply(summand.node, to_node(source, summand.weight)));

  const std::vector<std::uint8_t> uses = source.count_uses(tops);
  Buffer<NodeId> images(source.size());
  GraphCopy copy(source, 0, images);
  std::swap(copy.graph, graph);
  std::vector<Index> owner_of = owners;
  owner_of.resize(source.size(), nobody);
  for (NodeId id = 0; id < source.size(); ++id) {
    if (!uses[id]) continue;
    copy.add(id);
    for (const NodeId x : source.operands(id)) {
      if (owner_of[x] != nobody && owner_of[x] != owner_of[id])
        owner_of[id] = owner_of[id] == nobody ? owner_of[x] : several;
    }
  }
  std::swap(copy.graph, graph);

  std::vector<NodeId> sums(owners.size() + 1, graph.constant(0));
  for (const NodeId id : tops) {
    if (owner_of[id] == several) return std::nullopt;
    NodeId& own = owner_of[id] == nobody ? sums.back() : sums[owner_of[id]];
    own = graph.add(own, images[id]);
  }
  return sums;
}

}  // namespace

std::optional<std::vector<std::pair<NodeId, double>>> find_thresholds(const Recording& recording) {
  const Graph& graph = recording.graph;
  std::vector<std::pair<NodeId, double>> found;
  for (const NodeId id : recording.branches) {
    const Node& node = graph[id];
    if (node.op != Op::call) return std::nullopt;
    const Function* function = &graph.function(node);
    if (function != &primitive::less && function != &primitive::less_equal && function != &primitive::equal)
      return std::nullopt;
    const auto [input, other] = std::minmax(node.operands[0], node.operands[1]);
    if (graph[input].op != Op::input || !(other == input || graph.is_constant(other))) return std::nullopt;
    if (other != input) found.emplace_back(input, graph[other].value());
  }
  return found;
}

std::optional<Recording> join_variants(std::vector<Recording> variants, const std::vector<Index>& owners,
                                       const std::vector<double>& thresholds) {
  const std::vector<bool> is_random = variants.at(0).is_random;
  const std::size_t width = variants.size() / 2;
  Graph graph(static_cast<Index>(owners.size()));
  std::vector<std::vector<NodeId>> sums;
  for (Recording& variant : variants) {
    auto own = add_variant(graph, std::move(variant), owners);
    if (!own) return std::nullopt;
    sums.push_back(std::move(*own));
  }
  NodeId total = sums[0].back();
  for (NodeId input = 0; input < owners.size(); ++input) {
    NodeId chosen = sums.back()[input];
    for (std::size_t j = 2 * width; j-- > 0;) {
      if (sums[j][input] == sums[j + 1][input]) continue;
      const NodeId compared[] = {input, graph.constant(thresholds.at(input * width + j / 2))};
      const NodeId mask = graph.call(j % 2 ? primitive::less_equal : primitive::less, compared);
      const NodeId choice[] = {mask, sums[j][input], chosen};
      chosen = graph.call(primitive::select, choice);
    }
    total = graph.add(total, chosen);
  }
  return Recording{std::move(graph), is_random, total, {}, {}, {}};
}

}  // namespace tmbpy
