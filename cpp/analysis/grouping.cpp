#include "analysis/grouping.hpp"

#include <algorithm>
#include <string_view>
#include <unordered_map>

#include "analysis/joining.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy {
namespace {

// Terms recompute the nodes that they share. Together they may be this many times the graph.
constexpr Index most_duplication = 4;

// Deriving a kernel costs about as much as sweeping its term a hundred times, and a few terms leave lanes
// empty.
bool pays_for_kernel(const TermGroup& group) {
  constexpr Index least_terms = 8, small_formula = 32;
  return group.term_count >= least_terms || group.formula.size() <= small_formula;
}

// The size of the largest terms that keep to the duplication.
int largest_affordable(const Joining& joining, Index graph_size) {
  std::vector<Index> totals(most_term_nodes + 1);
  for (const Joining::Term& term : joining.terms) totals[term.size] += term.size;
  Index total = 0;
  for (int size = 0; size < static_cast<int>(totals.size()); ++size) {
    if ((total += totals[size]) > most_duplication * graph_size) return size - 1;
  }
  return static_cast<int>(totals.size());
}

// Writes one term at a time as a group of one.
class TermWriter {
 public:
  TermWriter(const Graph& graph, const Dependence& dependence)
      : graph_(graph), dependence_(dependence), ends_(dependence.size()) {}

  void start() {
    for (NodeId id : written_) ends_[id] = 0;
    written_.clear();
    term.formula.clear();
    term.inputs.clear();
    term.coefficients.clear();
  }

  void add(const Summand& summand) {
    const NodeId before = static_cast<NodeId>(term.formula.size()) - 1;
    const NodeId value = write(summand.node), weight = write_coefficient(summand.weight);
    const NodeId product = append({Op::multiply, 2, 0, 0, {value, weight, 0}});
    if (before != no_node) append({Op::add, 2, 0, 0, {before, product, 0}});
  }

  TermGroup term;

 private:
  NodeId append(const Node& node) {
    term.formula.push_back(node);
    return static_cast<NodeId>(term.formula.size()) - 1;
  }

  // Each use gets its own, so that the formula does not depend on which data happen to be equal.
  NodeId write_coefficient(Scaled value) {
    term.coefficients.push_back(value);
    return append({Op::constant, 0, 0, 0, {}});
  }

  NodeId write_sum(NodeId linear) {
    const double* factor = graph_.factors(graph_[linear]);
    NodeId sum = no_node;
    for (const NodeId operand : graph_.operands(linear)) {
      const NodeId value = write(operand), weight = write_coefficient({*factor++});
      const NodeId product = append({Op::multiply, 2, 0, 0, {value, weight, 0}});
      sum = sum == no_node ? product : append({Op::add, 2, 0, 0, {sum, product, 0}});
    }
    return sum;
  }

  NodeId write(NodeId id) {
    if (dependence_.is_fixed(id)) return write_coefficient(to_scaled(graph_, id));
    if (ends_[id]) return ends_[id] - 1;
    Node node = graph_[id];
    if (dependence_.is_root(id)) {
      term.inputs.push_back(id);
      node = {Op::input, 0, 0, 0, {}};
    }
    if (node.op == Op::linear) return remember(id, write_sum(id));
    // The graph puts constants second, and a coefficient may be a constant in some terms only.
    if ((node.op == Op::add || node.op == Op::multiply) && dependence_.is_fixed(node.operands[0])) {
      std::swap(node.operands[0], node.operands[1]);
    }
    for (int k = 0; k < node.arity; ++k) node.operands[k] = write(node.operands[k]);
    return remember(id, append(node));
  }

  NodeId remember(NodeId id, NodeId position) {
    written_.push_back(id);
    ends_[id] = static_cast<std::uint16_t>(position + 1);
    return position;
  }

  const Graph& graph_;
  const Dependence& dependence_;
  Buffer<std::uint16_t> ends_;  // 1 more than a node's position in the formula, or 0
  Buffer<NodeId> written_;
};

std::string_view bytes_of(const std::vector<Node>& formula) {
  return {reinterpret_cast<const char*>(formula.data()), formula.size() * sizeof(Node)};
}

}  // namespace

Grouping group_terms(const Graph& graph, const Dependence& dependence, const Buffer<Summand>& summands) {
  const Joining joining = join_summands(graph, dependence, summands);
  const int largest = largest_affordable(joining, dependence.varying_count());
  constexpr std::uint32_t no_group = ~std::uint32_t{0};

  std::vector<TermGroup> groups;
  std::vector<std::uint32_t> group_of(joining.terms.size(), no_group);
  std::unordered_map<std::string_view, std::uint32_t> by_formula;
  TermWriter writer(graph, dependence);
  for (std::size_t t = 0; t < joining.terms.size(); ++t) {
    if (t % 1024 == 0) poll_interrupt();
    if (joining.terms[t].size > largest) continue;
    writer.start();
    for (std::uint32_t k = joining.terms[t].first; k != no_summand; k = joining.next[k])
      writer.add(summands[k]);
    const TermGroup& term = writer.term;

    auto known = by_formula.find(bytes_of(term.formula));
    if (known == by_formula.end()) {
      groups.push_back({term.formula,
                        static_cast<int>(term.inputs.size()),
                        static_cast<int>(term.coefficients.size()),
                        0,
                        {},
                        {}});
      known = by_formula.emplace(bytes_of(groups.back().formula), groups.size() - 1).first;
    }
    TermGroup& group = groups[group_of[t] = known->second];
    ++group.term_count;
    group.inputs.append(term.inputs.begin(), term.inputs.end());
    group.coefficients.append(term.coefficients.begin(), term.coefficients.end());
  }

  Grouping grouping;
  for (const std::uint32_t k : joining.too_large) grouping.rest.push_back(summands[k]);
  for (std::size_t t = 0; t < joining.terms.size(); ++t) {
    if (group_of[t] != no_group && pays_for_kernel(groups[group_of[t]])) continue;
    for (std::uint32_t k = joining.terms[t].first; k != no_summand; k = joining.next[k])
      grouping.rest.push_back(summands[k]);
  }
  for (TermGroup& group : groups) {
    if (pays_for_kernel(group)) grouping.groups.push_back(std::move(group));
  }
  return grouping;
}

}  // namespace tmbpy
