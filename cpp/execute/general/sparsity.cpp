#include "execute/general/sparsity.hpp"

#include <algorithm>
#include <utility>

#include "analysis/limits.hpp"
#include "base/memory.hpp"
#include "ir/pattern.hpp"
#include "ir/primitives.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy {
namespace {

// Numbers a set of inputs. Set 0 is empty.
using Id = std::uint32_t;

// Each set is stored once, however many nodes have it.
class Sets {
 public:
  explicit Sets(std::size_t input_count) : last_union_(input_count) {}

  NodeRange operator[](Id id) const {
    return {members_.data() + starts_[id], members_.data() + starts_[id + 1]};
  }
  std::size_t size(Id id) const { return starts_[id + 1] - starts_[id]; }

  Id single(std::uint32_t input) {
    members_.push_back(input);
    return close_set();
  }

  Id unite(const std::vector<Id>& ids) {
    Id largest = 0;
    for (const Id id : ids) largest = size(id) > size(largest) ? id : largest;
    const auto adds_nothing = [=](Id id) { return id == 0 || id == largest; };
    if (size(largest) == last_union_.size() || std::all_of(ids.begin(), ids.end(), adds_nothing))
      return largest;

    ++union_count_;
    for (const Id id : ids) {
      if (std::exchange(last_union_of_set_[id], union_count_) == union_count_) continue;
      for (std::size_t k = starts_[id]; k < starts_[id + 1]; ++k) {
        const std::uint32_t input = members_[k];
        if (std::exchange(last_union_[input], union_count_) != union_count_) members_.push_back(input);
      }
    }
    if (members_.size() - starts_.back() > size(largest)) return close_set();
    members_.resize(starts_.back());
    return largest;
  }

 private:
  Id close_set() {
    starts_.push_back(members_.size());
    last_union_of_set_.push_back(0);
    if (starts_.size() % 1024 == 0) {
      poll_interrupt();
      constexpr double bytes_per_member = 3 * sizeof(std::uint32_t);  // beside the pattern that they become
      require_memory(bytes_per_member * static_cast<double>(members_.size()),
                     "finding the pattern of the Hessian");
    }
    return static_cast<Id>(starts_.size() - 2);
  }

  Buffer<std::size_t> starts_{0, 0};
  Buffer<std::uint32_t> members_;
  std::vector<std::size_t> last_union_;
  Buffer<std::size_t> last_union_of_set_{0};
  std::size_t union_count_ = 0;
};

// For each node, a list of the sets that it has yet to unite.
class Inboxes {
 public:
  explicit Inboxes(NodeId size) : newest_(size) {}

  void send(NodeId node, Id id) {
    if (id == 0 || letters_[newest_[node]].id == id) return;
    letters_.push_back({id, newest_[node]});
    newest_[node] = static_cast<std::uint32_t>(letters_.size() - 1);
  }

  void collect(NodeId node, std::vector<Id>& ids) const {
    for (std::uint32_t k = newest_[node]; k != 0; k = letters_[k].older) ids.push_back(letters_[k].id);
  }

 private:
  struct Letter {
    Id id;
    std::uint32_t older;
  };
  Buffer<Letter> letters_{{0, 0}};
  Buffer<std::uint32_t> newest_;
};

// A Hessian-vector product, with sets in place of numbers.
class PatternSweep {
 public:
  PatternSweep(const Graph& graph, const Buffer<bool>& varies, const std::vector<NodeId>& summands,
               const std::vector<NodeId>& inputs)
      : sets(inputs.size()),
        graph_(graph),
        varies_(varies),
        facts_(graph.size()),
        dependence_(graph.size()),
        inboxes_(graph.size()) {
    for (const NodeId id : summands) facts_[id].is_used = facts_[id].has_slope = true;
    for (NodeId id = graph.size(); id-- > 0;)
      if (facts_[id].is_used && varies[id]) nodes_.push_back(id), mark_operands(id);
    for (std::uint32_t k = 0; k < inputs.size(); ++k) dependence_[inputs[k]] = sets.single(k);
    for (auto id = nodes_.rbegin(); id != nodes_.rend(); ++id) find_dependence(*id);
    poll_interrupt();
    for (const NodeId id : nodes_) pass_back(id);
  }

  // The inputs with which a node's adjoint changes.
  Id reach(NodeId id) {
    ids_.clear();
    inboxes_.collect(id, ids_);
    return sets.unite(ids_);
  }

  Sets sets;

 private:
  struct Facts {
    bool is_used : 1;
    bool has_slope : 1;    // false if it reaches the summands only through masks and guards
    bool is_needed : 1;    // its inputs are part of what a second derivative looks at
    bool has_own_set : 1;  // else its one user takes in its operands, so that a long sum is united once
    bool is_squared : 1;
  };

  const Function* function_of(const Node& node) const {
    return node.op == Op::call     ? &graph_.function(node)
           : node.op == Op::divide ? &primitive::divide
                                   : nullptr;
  }

  // No derivative passes through a mask or a guard.
  bool is_flat(NodeId id) const {
    return graph_[id].op == Op::call && !has_slope(graph_.function(graph_[id]));
  }

  // Calls visit(a, b) for each ordered pair of varying operands by which the node has a second derivative.
  // All those of a row have, and only each one's pair with itself is visited.
  template <class Visit>
  void for_each_bend(NodeId id, Visit visit) const {
    const Node& node = graph_[id];
    const Function* function = function_of(node);
    if (facts_[id].has_slope && node.op == Op::row) {
      for (const NodeId a : graph_.operands(id))
        if (varies_[a]) visit(a, a);
    }
    if (!facts_[id].has_slope || (!function && node.op != Op::multiply)) return;
    for (int a = 0; a < node.arity; ++a) {
      for (int b = 0; b < node.arity && varies_[node.operands[a]]; ++b) {
        const auto times = [=](int k) { return (a == k) + (b == k); };
        const bool is_zero =
            function ? function->zero_partials >> partial_number(node.arity, times(0), times(1), times(2)) & 1
                     : a == b;
        if (!is_zero && varies_[node.operands[b]]) visit(node.operands[a], node.operands[b]);
      }
    }
  }

  void mark_operands(NodeId id) {
    const Function* function = function_of(graph_[id]);
    const bool is_matrix = graph_[id].op == Op::application;
    int k = 0;
    for (const NodeId operand : graph_.operands(id)) {
      Facts& facts = facts_[operand];
      facts.is_used = true;
      facts.has_slope |=
          is_matrix || (facts_[id].has_slope && (!function || !(function->zero_partials >> ++k & 1)));
      facts.has_own_set |= is_matrix || (facts_[id].is_needed && facts.is_needed);
      facts.is_needed |= is_matrix || facts_[id].is_needed;
    }
    for_each_bend(id, [&](NodeId a, NodeId b) {
      facts_[b].is_needed = facts_[b].has_own_set = true;
      facts_[b].is_squared |= a == b;
    });
  }

  // ir/pattern.hpp, for one application.
  SetIds spread(NodeId id, const SetIds* weights) {
    SetIds inputs;
    for (const NodeId operand : graph_.operands(id)) inputs.push_back(dependence_[operand]);
    const auto unite = [&](SetIds& ids) { return sets.unite(ids); };
    return tmbpy::spread(*subgraph_of(graph_.application(graph_[id])), inputs, weights, unite);
  }

  void find_dependence(NodeId id) {
    const auto is_known = [&](NodeId x) { return graph_[x].op == Op::input || graph_[x].op == Op::result; };
    if (graph_[id].op == Op::application) {
      for (const Id set : spread(id, nullptr)) {
        check_coupling(sets.size(set), sets.size(set));
        dependence_[++id] = set;
      }
    } else if (facts_[id].has_own_set && !is_known(id) && !is_flat(id)) {
      ids_.clear();
      for (waiting_.push_back(id); !waiting_.empty();) {
        const NodeRange operands = graph_.operands(waiting_.back());
        waiting_.pop_back();
        for (const NodeId x : operands) {
          if (!varies_[x] || is_flat(x)) continue;
          facts_[x].has_own_set || is_known(x) ? ids_.push_back(dependence_[x]) : waiting_.push_back(x);
        }
      }
      dependence_[id] = sets.unite(ids_);
      if (facts_[id].is_squared) check_coupling(sets.size(dependence_[id]), sets.size(dependence_[id]));
    }
  }

  void send(NodeId node, Id set) {
    if (varies_[node]) inboxes_.send(node, set);
  }

  void pass_back(NodeId id) {
    const Op op = graph_[id].op;
    if (op == Op::input || op == Op::result || is_flat(id)) return;
    if (op == Op::application) {
      SetIds weights(graph_.application(graph_[id]).callee->output_count());
      for (std::size_t k = 0; k < weights.size(); ++k) weights[k] = reach(id + 1 + k);
      const NodeId* input = graph_.operands(id).begin();
      for (const Id set : spread(id, &weights)) send(*input++, set);
      return;
    }
    Id own = reach(id);
    if (op == Op::row && facts_[id].has_slope) {
      ids_.clear();
      for_each_bend(id, [&](NodeId a, NodeId) { ids_.push_back(dependence_[a]); });
      const Id all = sets.unite(ids_);
      check_coupling(sets.size(all), sets.size(all));
      own = sets.unite(ids_ = {own, all});
    }
    for (const NodeId operand : graph_.operands(id)) send(operand, own);
    if (op == Op::row) return;
    for_each_bend(id, [&](NodeId a, NodeId b) {
      check_coupling(sets.size(dependence_[a]), sets.size(dependence_[b]));
      send(a, dependence_[b]);
    });
  }

  const Graph& graph_;
  const Buffer<bool>& varies_;
  Buffer<NodeId> nodes_;  // those that matter, descending
  Buffer<Facts> facts_;
  Buffer<Id> dependence_;
  Inboxes inboxes_;
  std::vector<Id> ids_;
  std::vector<NodeId> waiting_;
};

}  // namespace

Sparsity::Sparsity(const std::vector<std::uint32_t>& blocks) {
  std::unordered_map<std::uint32_t, std::vector<std::uint32_t>> members;
  for (std::uint32_t row = 0; row < blocks.size(); ++row) members[blocks[row]].push_back(row);
  for (const std::uint32_t block : blocks) {
    columns_.append(members[block].begin(), members[block].end());
    starts_.push_back(columns_.size());
  }
}

Sparsity::Sparsity(const Graph& graph, const Buffer<bool>& varies, const std::vector<NodeId>& summands,
                   const std::vector<NodeId>& inputs) {
  PatternSweep sweep(graph, varies, summands, inputs);
  std::vector<Id> rows;
  for (const NodeId input : inputs) {
    rows.push_back(sweep.reach(input));
    starts_.push_back(starts_.back() + sweep.sets.size(rows.back()));
  }
  require_memory(sizeof(std::uint32_t) * static_cast<double>(starts_.back()), "the pattern of the Hessian");
  for (const Id row : rows) columns_.append(sweep.sets[row].begin(), sweep.sets[row].end());
}

}  // namespace tmbpy
