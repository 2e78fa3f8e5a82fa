#include "plan/lifting.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/bottlenecks.hpp"
#include "analysis/summands.hpp"
#include "plan/graph_copy.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy {
namespace {

// Writes Λ. A multiplier goes into each term of a long sum, so that those terms batch.
class Lagrangian {
 public:
  Lagrangian(const Recording& recording, const std::vector<NodeId>& lifted, std::vector<NodeId>& origins)
      : images(recording.graph.size()),
        copy(recording.graph, static_cast<Index>(recording.is_random.size() + 2 * lifted.size()), images),
        total(copy.graph.constant(0)),
        uses_(recording.graph.count_uses({recording.objective})),
        paths_(recording.graph.size()) {
    auto unknown = static_cast<NodeId>(recording.is_random.size());
    auto next = lifted.begin();
    for (NodeId id = 0; id <= recording.objective; ++id) {
      if (!uses_[id]) continue;
      Index paths = id < recording.is_random.size() && recording.is_random[id];
      for (const NodeId operand : copy.source.operands(id)) paths += paths_[operand];
      paths_[id] = static_cast<std::uint8_t>(std::min<Index>(paths, 255));
      copy.add(id);
      if (next != lifted.end() && *next == id) {
        add_products(id, unknown + 1);
        total = copy.graph.arithmetic(Op::subtract, total, copy.graph.multiply(unknown, unknown + 1));
        images[id] = unknown, paths_[id] = 1;
        unknown += 2, ++next;
      }
      origins.resize(copy.graph.size(), id);
    }
    total = copy.graph.add(total, images[recording.objective]);
    origins.resize(copy.graph.size(), recording.objective);
  }

  Buffer<NodeId> images;
  GraphCopy copy;
  NodeId total;

 private:
  void add_products(NodeId top, NodeId multiplier) {
    Graph& graph = copy.graph;
    std::vector<std::pair<NodeId, Scaled>> waiting{{top, {}}};
    while (!waiting.empty()) {
      const auto [id, weight] = waiting.back();
      waiting.pop_back();
      const Node& node = copy.source[id];
      const NodeId a = node.operands[0], b = node.operands[1];
      const bool is_long = paths_[id] > most_term_inputs && (id == top || uses_[id] == 1);
      if (is_long && (node.op == Op::add || node.op == Op::subtract)) {
        waiting.emplace_back(b, node.op == Op::add ? weight : -weight);
        waiting.emplace_back(a, weight);
      } else if (is_long && node.op == Op::negate) {
        waiting.emplace_back(a, -weight);
      } else if (is_long && node.op == Op::multiply && !(paths_[a] && paths_[b])) {
        waiting.emplace_back(paths_[a] ? a : b, multiply(graph, weight, images[paths_[a] ? b : a]));
      } else if (is_long && node.op == Op::divide && !paths_[b]) {
        waiting.emplace_back(a, divide(graph, weight, images[b]));
      } else {
        const NodeId product = graph.multiply(multiplier, images[id]);
        total = graph.add(total, graph.multiply(product, to_node(graph, weight)));
      }
    }
  }

  std::vector<std::uint8_t> uses_;
  Buffer<std::uint8_t> paths_;  // from the inner variables, up to 255
};

}  // namespace

Lifting::Lifting(Recording& recording) {
  const std::vector<NodeId> lifted =
      find_bottlenecks(recording.graph, recording.objective, recording.is_random);
  if (lifted.empty()) return;
  nodes = Schedule(recording.graph, lifted);
  Lagrangian lagrangian(recording, lifted, origins);
  std::vector<bool> is_inner = recording.is_random;
  is_inner.resize(is_inner.size() + 2 * lifted.size(), true);
  recording = {std::move(lagrangian.copy.graph), std::move(is_inner), lagrangian.total, {}, {}, {}};
}

Recording with_squared_reports(const Recording& recording, const std::vector<double>& values) {
  if (values.size() != recording.reports.size()) fail(ErrorKind::value, "each report needs a value");
  Buffer<NodeId> images(recording.graph.size());
  const auto is_finite = [](double x) { return std::isfinite(x); };
  const auto shift = static_cast<NodeId>(recording.is_random.size() +
                                         std::count_if(values.begin(), values.end(), is_finite));
  GraphCopy copy(recording.graph, shift + 1, images);
  for (NodeId id = 0; id < recording.graph.size(); ++id) copy.add(id);
  Graph& graph = copy.graph;
  std::vector<bool> is_random = recording.is_random;
  NodeId total = images[recording.objective];
  for (std::size_t k = 0; k < values.size(); ++k) {
    if (!is_finite(values[k])) continue;
    const auto tilt = static_cast<NodeId>(is_random.size());
    is_random.push_back(false);
    const NodeId change = graph.arithmetic(Op::subtract, images[recording.reports[k]],
                                           graph.add(shift, graph.constant(values[k])));
    const NodeId weight = graph.multiply(tilt, graph.constant(0.5));
    total = graph.add(total, graph.multiply(graph.multiply(change, change), weight));
  }
  is_random.push_back(false);
  return {std::move(graph), std::move(is_random), total, {}, {}, {}};
}

}  // namespace tmbpy
