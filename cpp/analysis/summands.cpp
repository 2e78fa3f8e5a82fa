#include "analysis/summands.hpp"

#include <algorithm>

#include "tmbpy/error.hpp"

namespace tmbpy {
namespace {

// The weights of the nodes that the cut has reached but not yet passed. Few wait at a time.
class WaitingWeights {
 public:
  WaitingWeights(Graph& graph, NodeId size) : graph_(graph), places_(size, none) {}

  bool has(NodeId id) const { return places_[id] != none; }

  void add_to(NodeId id, Scaled weight) {
    if (has(id)) {
      pool_[places_[id]] = add(graph_, pool_[places_[id]], weight);
      return;
    }
    if (free_.empty()) {
      free_.push_back(static_cast<std::uint32_t>(pool_.size()));
      pool_.emplace_back();
    }
    pool_[places_[id] = free_.back()] = weight;
    free_.pop_back();
  }

  Scaled take(NodeId id) {
    free_.push_back(places_[id]);
    return pool_[places_[id]];
  }

 private:
  static constexpr std::uint32_t none = ~std::uint32_t{0};

  Graph& graph_;
  Buffer<std::uint32_t> places_, free_;
  std::vector<Scaled> pool_;
};

// Whether a node adds up functions of different roots, as u₀² + u₁² does.
bool adds_separate_parts(const Graph& graph, const Dependence& dependence, NodeId id) {
  const auto first_root = [&](NodeId x) {
    while (!dependence.is_root(x)) {
      const NodeRange operands = graph.operands(x);
      x = *std::find_if(operands.begin(), operands.end(), [&](NodeId y) { return !dependence.is_fixed(y); });
    }
    return x;
  };
  const Node& node = graph[id];
  if (node.op != Op::add || dependence.is_affine(id) || dependence.depth(id) == Dependence::too_deep)
    return false;
  const NodeId a = node.operands[0], b = node.operands[1];
  return !dependence.is_fixed(a) && !dependence.is_fixed(b) && first_root(a) != first_root(b);
}

}  // namespace

WeightedSum cut_into_summands(Graph& graph, NodeId objective, const Dependence& dependence) {
  WeightedSum sum;
  long double constant = 0;
  WaitingWeights waiting(graph, objective + 1);
  waiting.add_to(objective, {});
  for (NodeId id = objective + 1; id-- > 0;) {
    if (id % (1 << 16) == 0) poll_interrupt();
    if (!waiting.has(id)) continue;
    const Scaled weight = waiting.take(id);
    const Node node = graph[id];
    const NodeId a = node.operands[0], b = node.operands[1];

    // A shared affine node is some term's input. A factor that varies is worth passing only above a sum
    // that is large, or would tie separate effects into one term.
    const bool may_pass = !dependence.is_fixed(id) && !(dependence.is_affine(id) && dependence.is_shared(id));
    const auto is_factor = [&](NodeId operand) {
      if (!dependence.is_fixed(operand) || graph.is_constant(operand)) return graph.is_constant(operand);
      NodeId other = operand == a ? b : a;
      while (graph[other].op == Op::negate ||
             (graph[other].op == Op::multiply && graph.is_constant(graph[other].operands[1])))
        other = graph[other].operands[0];
      return dependence.root_count(id) > most_term_inputs || adds_separate_parts(graph, dependence, other);
    };
    if (may_pass && (node.op == Op::add || node.op == Op::subtract)) {
      waiting.add_to(a, weight);
      waiting.add_to(b, node.op == Op::add ? weight : -weight);
    } else if (may_pass && node.op == Op::linear) {
      const double* factor = graph.factors(node);
      for (const NodeId operand : graph.operands(id))
        waiting.add_to(operand, {weight.factor * *factor++, weight.node});
    } else if (may_pass && node.op == Op::negate) {
      waiting.add_to(a, -weight);
    } else if (may_pass && node.op == Op::multiply && (is_factor(a) || is_factor(b))) {
      waiting.add_to(is_factor(a) ? b : a, multiply(graph, weight, is_factor(a) ? a : b));
    } else if (may_pass && node.op == Op::divide && is_factor(b)) {
      waiting.add_to(a, divide(graph, weight, b));
    } else if (!dependence.is_fixed(id)) {
      sum.summands.push_back({id, weight});
    } else if (const Scaled part = multiply(graph, weight, id); part.is_constant()) {
      constant += part.factor;
    } else {
      sum.constant = add(graph, sum.constant, part);
    }
  }
  sum.constant = add(graph, sum.constant, {static_cast<double>(constant)});
  std::reverse(sum.summands.begin(), sum.summands.end());
  return sum;
}

}  // namespace tmbpy
