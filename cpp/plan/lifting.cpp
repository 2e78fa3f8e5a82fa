#include "plan/lifting.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/bottlenecks.hpp"
#include "analysis/summands.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy {
namespace {

// A graph with more inputs, into which the nodes of another are copied in their order.
struct Copy {
  Copy(const Recording& recording, Index added_inputs)
      : source(recording.graph),
        graph(static_cast<Index>(recording.is_random.size()) + added_inputs, source.size()),
        images(source.size(), no_node) {}

  NodeId add(NodeId id) {
    if (id % (1 << 16) == 0) poll_interrupt();
    operands_.clear();
    for (const NodeId operand : source.operands(id)) operands_.push_back(images[operand]);
    return images[id] = image_of(id, source[id]);
  }

  const Graph& source;
  Graph graph;
  Buffer<NodeId> images;

 private:
  NodeId image_of(NodeId id, const Node& node) {
    if (node.op == Op::input) return id;
    if (node.op == Op::constant) return graph.constant(node.value());
    if (node.op == Op::negate) return graph.negate(operands_[0]);
    if (node.op == Op::call) return graph.call(source.function(node), operands_.data(), node.partial);
    if (node.op == Op::linear) return graph.linear(operands_, source.factors(node));
    if (node.op == Op::application) return graph.apply({source.application(node).callee, operands_}) - 1;
    if (node.op == Op::result) return operands_[0] + 1 + node.operands[1];
    return graph.arithmetic(node.op, operands_[0], operands_[1]);
  }

  std::vector<NodeId> operands_;
};

// Writes Λ. A multiplier goes into each term of a long sum, so that those terms batch.
class Lagrangian {
 public:
  Lagrangian(const Recording& recording, const std::vector<NodeId>& lifted, std::vector<NodeId>& origins)
      : copy(recording, 2 * static_cast<Index>(lifted.size())),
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
        copy.images[id] = unknown, paths_[id] = 1;
        unknown += 2, ++next;
      }
      origins.resize(copy.graph.size(), id);
    }
    total = copy.graph.add(total, copy.images[recording.objective]);
    origins.resize(copy.graph.size(), recording.objective);
  }

  Copy copy;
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
        waiting.emplace_back(paths_[a] ? a : b, multiply(graph, weight, copy.images[paths_[a] ? b : a]));
      } else if (is_long && node.op == Op::divide && !paths_[b]) {
        waiting.emplace_back(a, divide(graph, weight, copy.images[b]));
      } else {
        const NodeId product = graph.multiply(multiplier, copy.images[id]);
        total = graph.add(total, graph.multiply(product, to_node(graph, weight)));
      }
    }
  }

  std::vector<std::uint8_t> uses_;
  Zeros<std::uint8_t> paths_;  // from the inner variables, up to 255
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
  Copy copy(recording, static_cast<Index>(values.size()));
  for (NodeId id = 0; id < recording.graph.size(); ++id) copy.add(id);
  Graph& graph = copy.graph;
  std::vector<bool> is_random = recording.is_random;
  NodeId total = copy.images[recording.objective];
  for (std::size_t k = 0; k < values.size(); ++k) {
    const auto tilt = static_cast<NodeId>(is_random.size());
    is_random.push_back(false);
    if (!std::isfinite(values[k])) continue;
    const NodeId change = graph.add(copy.images[recording.reports[k]], graph.constant(-values[k]));
    const NodeId weight = graph.multiply(tilt, graph.constant(0.5));
    total = graph.add(total, graph.multiply(graph.multiply(change, change), weight));
  }
  return {std::move(graph), std::move(is_random), total, {}, {}, {}};
}

}  // namespace tmbpy
