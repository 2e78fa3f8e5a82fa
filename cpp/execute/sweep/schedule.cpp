#include "execute/sweep/schedule.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "ir/primitives.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy {
namespace {

using Kind = Schedule::Kind;

// A stable counting sort by keys below `key_count`.
template <class Key>
void sort_by(Buffer<NodeId>& nodes, std::size_t key_count, Key key) {
  std::vector<std::uint32_t> places(key_count + 1);
  for (NodeId id : nodes) ++places[key(id) + 1];
  std::partial_sum(places.begin(), places.end(), places.begin());
  Buffer<NodeId> sorted(nodes.size());
  for (NodeId id : nodes) sorted[places[key(id)]++] = id;
  nodes = std::move(sorted);
}

class Scheduler {
 public:
  Scheduler(const Graph& graph, Schedule& schedule) : graph_(graph), schedule_(schedule) {}

  void build(const std::vector<NodeId>& wanted, const std::function<bool(NodeId)>& is_given) {
    find_needed(wanted, is_given);
    const Buffer<NodeId> computed = order_computed();
    place_leaves_and_constants(wanted, computed);
    schedule_.starts.reserve(schedule_.starts.size() + computed.size());
    schedule_.sources.reserve(edge_bound_);
    schedule_.factors.reserve(edge_bound_);
    for (NodeId id : computed) place(id);
    for (NodeId id : wanted) schedule_.outputs.push_back(slots_[id]);
  }

 private:
  enum class Role : std::uint8_t { unused, used_once, shared, leaf, absorbed };

  bool is_sum(NodeId id) const {
    if (is_products_[id]) return false;
    const Op op = graph_[id].op;
    return op == Op::add || op == Op::subtract || op == Op::linear || is_multiple(id);
  }

  bool is_multiple(NodeId id) const {
    const Node& node = graph_[id];
    return node.op == Op::negate || (node.op == Op::multiply && graph_.is_constant(node.operands[1]));
  }

  double factor_of(const Node& multiple) const {
    return multiple.op == Op::negate ? -1 : graph_[multiple.operands[1]].value();
  }

  void find_needed(const std::vector<NodeId>& wanted, const std::function<bool(NodeId)>& is_given) {
    const NodeId end = *std::max_element(wanted.begin(), wanted.end()) + 1;
    roles_.resize(end);
    for (NodeId id : wanted) roles_[id] = Role::shared;
    for (NodeId id = end; id-- > 0;) {
      if (roles_[id] == Role::unused || graph_.is_constant(id)) continue;
      if (graph_[id].op == Op::input || (is_given && is_given(id))) {
        roles_[id] = Role::leaf;
        continue;
      }
      for (NodeId operand : graph_.operands(id)) {
        roles_[operand] = roles_[operand] == Role::unused ? Role::used_once : Role::shared;
        ++edge_bound_;
      }
    }
  }

  // A sum takes in its operands' constant factors, and at most one operand that is a sum itself. So it adds
  // in the order that the model gave, and 1e-30 + (1 - p) keeps its meaning.
  void absorb_operands(NodeId sum_id) {
    const Node& sum = graph_[sum_id];
    const NodeId a = sum.operands[0], b = sum.operands[1];
    const auto is_own_products = [&](NodeId id) { return roles_[id] == Role::used_once && is_products_[id]; };
    if (sum.op == Op::add && is_own_products(a) && is_own_products(b) &&
        (graph_[a].op != Op::add || graph_[b].op != Op::add)) {
      is_products_[sum_id] = true;
      roles_[a] = roles_[b] = Role::absorbed;
      return;
    }
    bool has_spine = false;
    for (int k = 0; k < 2; ++k) {
      const NodeId id = sum.operands[k];
      if (roles_[id] != Role::used_once || !is_sum(id) || graph_[id].op == Op::linear) continue;
      if (!is_multiple(id) && std::exchange(has_spine, true)) continue;
      roles_[id] = Role::absorbed;
    }
  }

  Kind kind_of(NodeId id) const {
    if (is_sum(id)) return Kind::sum;
    const Op op = graph_[id].op;
    return is_products_[id]   ? Kind::products
           : op == Op::divide ? Kind::divide
           : op == Op::call   ? Kind::call
                              : Kind::subgraph;
  }

  std::uint8_t active_arguments(const Node& node) const {
    std::uint8_t active = 0;
    for (int k = 0; k < node.arity; ++k) active |= !graph_.is_constant(node.operands[k]) << k;
    return active;
  }

  Buffer<NodeId> order_computed() {
    Buffer<NodeId> computed;
    Buffer<std::uint32_t>& depths = slots_;  // the slots are not known yet
    depths.resize(roles_.size());
    is_products_.resize(roles_.size());
    std::uint32_t deepest = 0, last_function = 0;
    for (NodeId id = 0; id < roles_.size(); ++id) {
      if (roles_[id] == Role::leaf) schedule_.leaves.push_back(id);
      if (roles_[id] == Role::unused || roles_[id] == Role::leaf || graph_.is_constant(id)) continue;
      const Node& node = graph_[id];
      is_products_[id] = node.op == Op::multiply && !is_multiple(id);
      if (node.op == Op::add || node.op == Op::subtract) absorb_operands(id);
      for (NodeId operand : graph_.operands(id)) {
        depths[id] = std::max(depths[id], depths[operand] + (roles_[operand] != Role::absorbed));
      }
      deepest = std::max(deepest, depths[id]);
      last_function = std::max<std::uint32_t>(last_function, node.function);
      computed.push_back(id);
    }
    const auto is_absorbed = [&](NodeId id) { return roles_[id] == Role::absorbed; };
    computed.erase(std::remove_if(computed.begin(), computed.end(), is_absorbed), computed.end());
    poll_interrupt();
    sort_by(computed, 8 * (last_function + 2), [&](NodeId id) -> std::uint32_t {
      const Node& node = graph_[id];
      return node.op == Op::call ? 8 * (node.function + 1) + active_arguments(node)
                                 : static_cast<int>(kind_of(id));
    });
    sort_by(computed, deepest + 1, [&](NodeId id) { return depths[id]; });
    return computed;
  }

  // Sums keep their constants as factors of the constant 1, so only the others need slots.
  void place_leaves_and_constants(const std::vector<NodeId>& wanted, const Buffer<NodeId>& computed) {
    std::fill(slots_.begin(), slots_.end(), no_node);
    for (Slot slot = 0; slot < schedule_.leaves.size(); ++slot) slots_[schedule_.leaves[slot]] = slot;
    one_ = schedule_.first_computed();
    schedule_.constants.push_back(1);
    const auto place_constant = [&](NodeId id) {
      if (!graph_.is_constant(id) || slots_[id] != no_node) return;
      slots_[id] = schedule_.first_computed();
      schedule_.constants.push_back(graph_[id].value());
    };
    for (NodeId id : wanted) place_constant(id);
    for (NodeId id : computed) {
      if (is_sum(id)) continue;
      for (NodeId operand : graph_.operands(id)) place_constant(operand);
    }
    schedule_.starts.resize(schedule_.first_computed() + 1);
  }

  void add_edge(Slot source, double factor) {
    schedule_.sources.push_back(source);
    schedule_.factors.push_back(factor);
  }

  void add_summand(NodeId id, double sign) {
    const Node& node = graph_[id];
    if (node.op == Op::constant) return add_edge(one_, sign * node.value());
    if (roles_[id] != Role::absorbed) return add_edge(slots_[id], sign);
    add_edge(slots_[node.operands[0]], sign * factor_of(node));
  }

  void add_sum_edges(NodeId id) {
    if (graph_[id].op == Op::linear) {
      const double* factor = graph_.factors(graph_[id]);
      for (NodeId operand : graph_.operands(id)) add_summand(operand, *factor++);
      return;
    }
    if (is_multiple(id)) return add_edge(slots_[graph_[id].operands[0]], factor_of(graph_[id]));
    const auto is_spine = [&](NodeId operand) {
      return roles_[operand] == Role::absorbed && !is_multiple(operand);
    };
    double sign = 1;
    do {  // from the last addition back to the first
      const Node& node = graph_[id];
      const double signs[] = {sign, node.op == Op::subtract ? -sign : sign};
      const int inner = is_spine(node.operands[1]);
      add_summand(node.operands[1 - inner], signs[1 - inner]);
      id = node.operands[inner];
      sign = signs[inner];
    } while (is_spine(id));
    add_summand(id, sign);
    const auto count = static_cast<Index>(schedule_.sources.size() - schedule_.starts.back());
    std::reverse(schedule_.sources.end() - count, schedule_.sources.end());
    std::reverse(schedule_.factors.end() - count, schedule_.factors.end());
  }

  void add_product_edges(NodeId id) {
    const auto add_pair = [&](NodeId product) {
      for (NodeId operand : graph_.operands(product)) schedule_.sources.push_back(slots_[operand]);
    };
    while (graph_[id].op == Op::add) {
      const int inner = graph_[graph_[id].operands[1]].op == Op::add;
      add_pair(graph_[id].operands[1 - inner]);
      id = graph_[id].operands[inner];
    }
    add_pair(id);
    std::reverse(schedule_.sources.begin() + schedule_.starts.back(), schedule_.sources.end());
  }

  void place_subgraph(NodeId id) {
    const Application& call = graph_.application(graph_[id]);
    const Slot begin = slots_[id] = schedule_.size(),
               end = begin + static_cast<Slot>(call.callee->output_count());
    Schedule::Call placed{subgraph_of(call), {}, begin, end};
    for (NodeId input : call.inputs) placed.inputs.push_back(slots_[input]);
    schedule_.calls.push_back(std::move(placed));
    schedule_.runs.push_back({Kind::subgraph, 0, begin, end, nullptr});
    schedule_.starts.resize(end + 1, schedule_.starts.back());
  }

  void place(NodeId id) {
    const Node& node = graph_[id];
    if (node.op == Op::application) return place_subgraph(id);
    if (node.op == Op::result) {
      slots_[id] = slots_[node.operands[0]] + node.operands[1];
      return;
    }
    const Slot slot = slots_[id] = schedule_.size();
    Schedule::Run run{kind_of(id), 3, slot, slot + 1, nullptr};
    if (run.kind == Kind::sum) {
      add_sum_edges(id);
    } else if (run.kind == Kind::products) {
      add_product_edges(id);
    } else {
      for (NodeId operand : graph_.operands(id)) schedule_.sources.push_back(slots_[operand]);
      run.function = run.kind == Kind::divide ? &primitive::divide : &graph_.function(node);
      if (run.kind == Kind::call) run.active = active_arguments(node);
    }
    schedule_.starts.push_back(static_cast<std::uint32_t>(schedule_.sources.size()));
    if (continues_last_run(run)) {
      ++schedule_.runs.back().end;
    } else {
      schedule_.runs.push_back(run);
    }
  }

  // Calls are evaluated a block at a time, so none may read another of its run.
  bool continues_last_run(const Schedule::Run& run) const {
    if (schedule_.runs.empty()) return false;
    const Schedule::Run& last = schedule_.runs.back();
    if (last.kind != run.kind || last.function != run.function || last.active != run.active) return false;
    const auto is_earlier = [&](Slot source) { return source < last.begin; };
    return run.kind != Kind::call ||
           std::all_of(schedule_.sources.end() - run.function->arity, schedule_.sources.end(), is_earlier);
  }

  const Graph& graph_;
  Schedule& schedule_;
  Buffer<Role> roles_;
  std::vector<bool> is_products_;
  Buffer<Slot> slots_;
  Slot one_ = 0;
  std::size_t edge_bound_ = 0;
};

}  // namespace

Schedule::Schedule(const Graph& graph, const std::vector<NodeId>& wanted,
                   const std::function<bool(NodeId)>& is_given) {
  if (!wanted.empty()) Scheduler(graph, *this).build(wanted, is_given);
}

}  // namespace tmbpy
