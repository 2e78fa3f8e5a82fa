#include "analysis/joining.hpp"

#include <algorithm>
#include <utility>

#include "tmbpy/error.hpp"

namespace tmbpy {
namespace {

class Joiner {
 public:
  Joiner(const Graph& graph, const Dependence& dependence, std::size_t summand_count)
      : graph_(graph),
        dependence_(dependence),
        last_terms_(dependence.size()),
        marks_(dependence.size()),
        shapes_(summand_count) {
    joining_.next.resize(summand_count, no_summand);
  }

  // The first steps of a recursion could be terms, but the general path computes them anyway. So a summand
  // that is too large takes along all that share its deep nodes.
  void rule_out(const Buffer<Summand>& summands) {
    const auto is_deep = [&](const Summand& summand) {
      return dependence_.depth(summand.node) > Dependence::shallow;
    };
    const auto first = std::find_if(summands.begin(), summands.end(), is_deep);
    if (first == summands.end()) return;
    auto summand = summands.end();
    for (NodeId id = summands.back().node + 1; id-- > 0;) {
      if (id % (1 << 16) == 0) poll_interrupt();
      if (summand != first && summand[-1].node == id && is_deep(*--summand) && !fits(id))
        marks_[id].is_general = true;
      if (!marks_[id].is_general || dependence_.depth(id) <= Dependence::shallow) continue;
      graph_.for_each_operand(id, [&](NodeId operand) { marks_[operand].is_general = true; });
    }
  }

  void add(std::uint32_t summand, NodeId node) {
    if (!fits(node)) return joining_.too_large.push_back(summand);
    shapes_[summand] = shape_;
    std::sort(inputs_.begin(), inputs_.end());

    std::uint32_t term = find_term();
    if (term == no_term) {
      joining_.terms.push_back({summand, summand, 0, 0, 0});
      term = static_cast<std::uint32_t>(joining_.terms.size());
    } else {
      joining_.next[std::exchange(joining_.terms[term - 1].last, summand)] = summand;
    }
    Joining::Term& joined = joining_.terms[term - 1];
    if (inputs_.size() > joined.input_count) {
      joined.first_input = static_cast<std::uint32_t>(joining_.inputs.size());
      joined.input_count = static_cast<std::uint16_t>(inputs_.size());
      joining_.inputs.append(inputs_.begin(), inputs_.end());
    }
    for (NodeId id : cone_) joined.size += std::exchange(last_terms_[id], term) != term;
  }

  Joining finish() && { return std::move(joining_); }

 private:
  // Terms count from 1 here.
  static constexpr std::uint32_t no_term = 0;

  bool fits(NodeId node) {
    cone_.clear();
    inputs_.clear();
    shape_ = 0;
    const bool is_term = dependence_.depth(node) < Dependence::too_deep && explore(node);
    for (const NodeId id : cone_) marks_[id].is_in_cone = false;
    return is_term;
  }

  // Collects what the summand needs, from the top down to its roots. False if that is too much for a term.
  bool explore(NodeId id) {
    if (dependence_.is_fixed(id) || marks_[id].is_in_cone) return true;
    marks_[id].is_in_cone = true;
    cone_.push_back(id);
    if (cone_.size() > most_term_nodes ||
        (marks_[id].is_general && dependence_.depth(id) > Dependence::shallow))
      return false;
    if (dependence_.is_root(id)) {
      inputs_.push_back(id);
      return inputs_.size() <= most_term_inputs;
    }
    const Node& node = graph_[id];
    shape_ = shape_ * 31 + static_cast<std::uint32_t>(node.op) + 16 * node.function;
    const NodeRange operands = graph_.operands(id);
    if (node.op == Op::linear && operands.size() > most_term_inputs) return false;
    return std::all_of(operands.begin(), operands.end(), [&](NodeId operand) { return explore(operand); });
  }

  // A term that computes a node of the cone already. Sharing a bare variable saves nothing.
  std::uint32_t find_term() const {
    std::uint32_t refused = no_term;
    for (NodeId id : cone_) {
      const std::uint32_t term = last_terms_[id];
      if (term == no_term || term == refused || graph_[id].op == Op::input) continue;
      if (may_join(term)) return term;
      refused = term;
    }
    return no_term;
  }

  // One's inputs must include the other's, or a time series would chain into one term. And no term repeats a
  // formula, or groups of observations would make a formula for each group size.
  bool may_join(std::uint32_t number) const {
    const Joining::Term& term = joining_.terms[number - 1];
    const auto first = joining_.inputs.begin() + term.first_input, last = first + term.input_count;
    if (!std::includes(first, last, inputs_.begin(), inputs_.end()) &&
        !std::includes(inputs_.begin(), inputs_.end(), first, last)) {
      return false;
    }
    for (std::uint32_t other = term.first; other != no_summand; other = joining_.next[other]) {
      if (shapes_[other] == shape_) return false;
    }
    return term.size + std::count_if(cone_.begin(), cone_.end(),
                                     [&](NodeId id) { return last_terms_[id] != number; }) <=
           most_term_nodes;
  }

  struct Marks {
    bool is_general : 1, is_in_cone : 1;
  };

  const Graph& graph_;
  const Dependence& dependence_;
  Buffer<std::uint32_t> last_terms_;  // that needed each node
  Buffer<Marks> marks_;
  Buffer<std::uint32_t> shapes_;  // a hash of each summand's operations
  Joining joining_;

  std::uint32_t shape_ = 0;
  std::vector<NodeId> cone_, inputs_;
};

}  // namespace

Joining join_summands(const Graph& graph, const Dependence& dependence, const Buffer<Summand>& summands) {
  Joiner joiner(graph, dependence, summands.size());
  joiner.rule_out(summands);
  for (std::uint32_t k = 0; k < summands.size(); ++k) {
    if (k % 1024 == 0) poll_interrupt();
    joiner.add(k, summands[k].node);
  }
  return std::move(joiner).finish();
}

}  // namespace tmbpy
