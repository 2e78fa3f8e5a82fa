#include "record/callback.hpp"

#include <algorithm>
#include <map>
#include <optional>

#include "base/disjoint_sets.hpp"
#include "ir/primitives.hpp"
#include "record/nest.hpp"
#include "record/recorder.hpp"
#include "record/replay.hpp"

namespace tmbpy {
namespace {

constexpr std::size_t most_ways = 2000;

// The nodes that are `outside`, and constants, become the parameters.
Callback cut_out(const Graph& graph, const Nodes& variables, const Nodes& outputs,
                 const std::function<std::optional<Real>(NodeId)>& outside) {
  Callback cut;
  cut.variable_count = static_cast<Index>(variables.size());
  std::unordered_map<NodeId, NodeId> copies;
  for (const NodeId id : variables) copies.emplace(id, copies.size());
  const Nodes cone = cone_of(graph, outputs, [&](NodeId id) { return outside(id).has_value(); });
  for (const NodeId id : cone) {
    const std::optional<Real> number = graph.is_constant(id) ? Real(graph[id].value()) : outside(id);
    if (!number) continue;
    copies.emplace(id, copies.size());
    cut.parameters.push_back(*number);
  }
  cut.formula = Formula(static_cast<Index>(copies.size()));
  Nodes operands;
  for (const NodeId id : cone) {
    if (copies.count(id)) continue;
    operands.clear();
    for (const NodeId operand : graph.operands(id)) operands.push_back(copies.at(operand));
    copies[id] = copy_node(graph, id, operands, cut.formula.graph);
  }
  for (const NodeId id : outputs) cut.formula.outputs.push_back(copies.at(id));
  return cut;
}

Reals values_of(const Reals& numbers) {
  Reals values;
  for (const Real& x : numbers) values.push_back(x.value());
  return values;
}

// Its nodes are replayed on plain numbers, so that nothing reaches the tape while the code runs.
class CallbackNest final : public Nest {
 public:
  CallbackNest(const Callback::Code& code, const Reals& start, bool has_one_way = false)
      : Nest(values_of(start)), code_(code), has_one_way_(has_one_way) {}

  std::size_t turn_count() const { return way_.size(); }

  Callback record() {
    std::optional<Nodes> outputs;
    if (Recorder::is_for(Audience::planner)) {
      const Uncaptured restores;
      captor = this;
      outputs = follow_ways();
    } else {
      outputs = follow_ways();
    }
    if (!outputs) throw *complaint_;
    const std::unordered_map<NodeId, Real> outside = hoist(*outputs);
    Callback callback = cut_out(graph_, node_run(0, variable_count()), *outputs, [&](NodeId id) {
      const auto found = outside.find(id);
      return found == outside.end() ? std::nullopt : std::optional(found->second);
    });
    if (complaint_) callback.complaint = complaint_->blame.message;
    return callback;
  }

  static inline thread_local bool is_mask = false;  // the step of the branch that is being taken

 private:
  struct Turn {
    NodeId mask;
    bool holds;
  };

  Index variable_count() const { return static_cast<Index>(variables().size()); }

  NodeId import(const Real& x) override {
    const std::array key{RealAccess::tape(x), RealAccess::address(x), RealAccess::nest(x),
                         RealAccess::marks(x)};
    const auto [place, is_new] = imports_.try_emplace(key);
    if (is_new) imported_.emplace(place->second = add_input(x.value()), x);
    return place->second;
  }

  // The results of the ways that begin with `way_`, joined by their masks. Nothing if all of them raise.
  std::optional<Nodes> follow_ways() {
    if (++way_count_ > most_ways) refuse_ways();
    const std::size_t given = way_.size();
    std::optional<Nodes> results = run_code();
    while (way_.size() > given && !has_one_way_) {
      way_.back().holds = false;
      const std::optional<Nodes> others = follow_ways();
      if (results || others) results = chosen(way_.back().mask, results, others);
      way_.pop_back();
    }
    return results;
  }

  std::optional<Nodes> run_code() {
    const Place place = current_place();
    try {
      Nodes results;
      for (const Real& y : code_(variables())) results.push_back(node_of(y));
      return results;
    } catch (const Error& error) {
      const ErrorKind kind = error.kind;
      if (kind != ErrorKind::value && kind != ErrorKind::assertion && kind != ErrorKind::index) throw;
      if (!complaint_) complaint_ = error;
      current_place() = place;
      return std::nullopt;
    }
  }

  Nodes chosen(NodeId mask, const std::optional<Nodes>& if_true, const std::optional<Nodes>& if_false) {
    if (if_true && if_false && if_true->size() != if_false->size())
      fail(ErrorKind::type, "a function that is given to a solver must always return as many values");
    Nodes results = if_true ? *if_true : *if_false;
    for (std::size_t k = 0; k < results.size(); ++k) {
      const NodeId choice[] = {mask, if_true ? (*if_true)[k] : graph_.constant(NAN),
                               if_false ? (*if_false)[k] : graph_.constant(NAN)};
      if (choice[1] != choice[2]) results[k] = graph_.call(primitive::select, choice);
    }
    return results;
  }

  [[noreturn]] static void refuse_ways() {
    fail(ErrorKind::runtime,
         "a function that is given to a solver has more than %zu ways through its branches. Write "
         "np.where(condition, a, b) in place of `if`, and give each loop a fixed length",
         most_ways);
  }

  // A mask that says x > edge, or x >= edge, or the opposite of that.
  struct Bound {
    NodeId x;
    std::pair<double, bool> edge;  // the second is whether it is excluded
    bool is_lower;
  };

  std::optional<Bound> bound_of(NodeId mask) const {
    const Node& node = graph_[mask];
    const Function* function = node.op == Op::call ? &graph_.function(node) : nullptr;
    if (function != &primitive::less && function != &primitive::less_equal) return std::nullopt;
    const bool is_lower = graph_.is_constant(node.operands[0]);
    if (!is_lower && !graph_.is_constant(node.operands[1])) return std::nullopt;
    const double edge = graph_[node.operands[!is_lower]].value();
    return Bound{node.operands[is_lower], {edge, (function == &primitive::less) == is_lower}, is_lower};
  }

  // Earlier turns may settle a mask, so a loop over n times of doses has about n ways, and not 2ⁿ.
  std::optional<bool> settled(NodeId mask) const {
    const std::optional<Bound> asked = bound_of(mask);
    for (const Turn& turn : way_) {
      if (turn.mask == mask) return turn.holds;
      const std::optional<Bound> known = asked ? bound_of(turn.mask) : std::nullopt;
      if (!known || known->x != asked->x) continue;
      const bool is_above = turn.holds == known->is_lower;
      if (is_above ? asked->edge <= known->edge : asked->edge >= known->edge)
        return is_above == asked->is_lower;
    }
    return std::nullopt;
  }

  Real outside_number(NodeId wanted) const {
    const Uncaptured uncaptured;
    Reals numbers(graph_.size());
    for (const NodeId id : cone_of(graph_, {wanted})) {
      if (id < variable_count()) {
        fail(ErrorKind::type,
             "a number that changes while a solver runs cannot be made a plain double or int. Compare it as "
             "it is");
      }
      if (const auto found = imported_.find(id); found != imported_.end()) numbers[id] = found->second;
      replay(graph_, id, numbers.data());
    }
    return numbers[wanted];
  }

  double take_branch(NodeId step) override {
    const Node& node = graph_[step];
    const bool is_comparison =
        node.op == Op::call && node.arity == 2 && graph_.function(node).piece == Piece::comparison;
    if (!std::exchange(is_mask, false) && !is_comparison) return tmbpy::branch(outside_number(step));
    if (has_one_way_) return way_.emplace_back(Turn{step, outside_[step].value() != 0}).holds;
    if (const std::optional<bool> known = settled(step)) return *known;
    if (way_.size() == most_ways) refuse_ways();
    way_.push_back({step, true});
    return true;
  }

  // The numbers outside that the formula is to take. Derivatives cost by their count, so what is free of the
  // variables is computed outside, unless that makes more of them, as -k beside k does.
  std::unordered_map<NodeId, Real> hoist(const Nodes& outputs) {
    const std::vector<bool> varies = readers_of(graph_, std::vector<bool>(variable_count(), true));
    Nodes cone = cone_of(graph_, outputs);
    std::sort(cone.begin(), cone.end());
    DisjointSets parts(graph_.size());
    std::vector<bool> is_edge(graph_.size());
    for (const NodeId id : outputs) is_edge[id] = true;
    for (const NodeId id : cone) {
      for (const NodeId operand : graph_.operands(id)) {
        if (varies[id]) is_edge[operand] = true;
        if (!varies[id] && !graph_.is_constant(operand)) parts.join(id, operand);
      }
    }
    std::vector<Index> gains(graph_.size());
    for (const NodeId id : cone) {
      Index& gain = gains[parts.leader(id)];
      gain += (graph_[id].op == Op::input) - is_edge[id];
      if (graph_[id].op == Op::application) gain += graph_.size();  // too dear to repeat
    }
    std::unordered_map<NodeId, Real> outside = imported_;
    Reals numbers(graph_.size());
    for (const auto& [id, x] : imported_) numbers[id] = x;
    for (const NodeId id : cone) {
      if (varies[id] || (gains[parts.leader(id)] < 0 && !graph_.is_constant(id))) continue;
      replay(graph_, id, numbers.data());
      outside.emplace(id, numbers[id]);
    }
    return outside;
  }

  const Callback::Code& code_;
  const bool has_one_way_;
  std::map<std::array<std::uint32_t, 4>, NodeId> imports_;
  std::unordered_map<NodeId, Real> imported_;
  std::vector<Turn> way_;
  std::size_t way_count_ = 0;
  std::optional<Error> complaint_;
};

}  // namespace

Callback record_callback(const Callback::Code& code, const Reals& start) {
  return CallbackNest(code, start).record();
}

Way record_way(const Callback::Code& code, const Reals& point) {
  CallbackNest nest(code, point, true);
  return {nest.record(), nest.turn_count()};
}

Callback part_of(const Callback& whole, const Nodes& variables, const Nodes& outputs) {
  Nodes wanted;
  for (const NodeId k : outputs) wanted.push_back(whole.formula.outputs[k]);
  Callback part = cut_out(whole.formula.graph, variables, wanted, [&](NodeId id) {
    const bool is_parameter = id >= whole.variable_count && id < whole.formula.input_count;
    return is_parameter ? std::optional(whole.parameters[id - whole.variable_count]) : std::nullopt;
  });
  part.complaint = whole.complaint;
  return part;
}

bool is_in_callback() {
  for (const Nest* nest = Nest::innermost; nest; nest = nest->outer())
    if (dynamic_cast<const CallbackNest*>(nest)) return true;
  return false;
}

bool branch_on_mask(const Real& mask) {
  CallbackNest::is_mask = true;
  const bool holds = branch(mask) != 0;
  CallbackNest::is_mask = false;
  return holds;
}

}  // namespace tmbpy
