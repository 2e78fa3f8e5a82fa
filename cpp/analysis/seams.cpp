#include "analysis/seams.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "ir/primitives.hpp"
#include "ir/ties.hpp"

namespace tmbpy {
namespace {

struct Facts {
  bool is_random : 1;
  bool is_step : 1;       // or a constant
  bool is_quadratic : 1;  // a sum of products, so that it has no slope where all their factors are 0
  bool may_jump : 1;      // although its operands do not
  bool is_size : 1;       // an absolute value or a norm
  bool follows_step : 1;
  bool follows_edge : 1;  // a mask may have made it NaN or infinite
  bool is_needed : 1;
  bool steers : 1;
};

// The operands that shape a node where it is finite. A guard, or a density's test of its domain, is no seam.
NodeRange shaping_operands(const Graph& graph, NodeId id) {
  const NodeRange all = graph.operands(id);
  if (graph[id].op != Op::call) return all;
  const Function& function = graph.function(graph[id]);
  if (!has_slope(function) && !is_step(function)) return {all.last, all.last};
  const auto is_edge = [&](NodeId x) { return graph.is_constant(x) && !std::isfinite(graph[x].value()); };
  if (function.piece == Piece::choice && std::any_of(all.first + 1, all.last, is_edge))
    return {all.first + 1, all.last};
  return all;
}

// The same function, without ties. Masks equal each other all the time, and no derivative passes through
// them.
const Function& settled(const Function& function) {
  thread_local std::map<const Function*, const Function*> copies;  // plans point to them, so they stay
  const Function*& copy = copies[&function];
  if (copy) return *copy;
  Function* made = new Function(function);
  made->piece = is_step(function) ? Piece::step : Piece::smooth;
  return *(copy = made);
}

Facts examine(Graph& graph, NodeId id, const Buffer<Facts>& known) {
  const Node& node = graph[id];
  bool is_random = false, is_stepwise = true, follows_edge = false, follows_step = false;
  graph.for_each_operand(id, [&](NodeId operand) {
    const Facts other = known[operand];
    is_random |= other.is_random, is_stepwise &= other.is_step;
    follows_edge |= other.follows_edge, follows_step |= other.follows_step;
  });
  if (node.op == Op::call) {
    follows_step = false;
    for (NodeId operand : shaping_operands(graph, id)) follows_step |= known[operand].follows_step;
  }
  Facts facts{};
  facts.is_random = is_random, facts.is_step = is_stepwise;
  facts.follows_edge = follows_edge, facts.follows_step = follows_step;
  if (node.arity == 0 || node.op == Op::result) return facts;

  const NodeId a = node.operands[0], b = node.operands[node.arity > 1];
  const bool has_twins = node.arity == 2 && a == b;
  if (node.op == Op::subtract) {
    facts.is_step |= has_twins;  // as in the distance of a point from itself
  } else if (node.op == Op::add) {
    facts.is_quadratic = known[a].is_quadratic && known[b].is_quadratic;
  } else if (node.op == Op::divide) {
    facts.is_quadratic = known[a].is_quadratic;
    // A sign may be written x / |x|, or |x| / x.
    facts.follows_step |= facts.may_jump = known[b].is_size || (known[a].is_size && !known[b].is_step);
  } else if (node.op == Op::multiply) {
    facts.is_quadratic = known[a].is_quadratic || !graph.is_constant(b);
    const auto [step, other] = known[a].is_step ? std::pair(a, b) : std::pair(b, a);
    // A multiple of the random effects stays a product, which the planner knows to be linear in them.
    if (known[step].is_step && known[step].follows_step && !known[other].is_step &&
        (known[step].is_random || !known[other].is_random))
      graph.replace(id, primitive::gate, {step, other});
  } else if (node.op == Op::call) {
    const Function& function = graph.function(node);
    if (!has_slope(function)) {
      facts.is_step |= has_twins || !is_step(function);
      // A test for NaN, as in nansum, can make an edge into a finite jump.
      facts.follows_step |= facts.may_jump = !facts.is_step || (facts.follows_edge && is_step(function));
    }
    facts.follows_edge |=
        function.piece == Piece::choice && shaping_operands(graph, id).first != graph[id].operands;
    if (facts.is_step && can_tie(function)) graph.replace(id, settled(function), {a, b});
    if (!facts.is_step && &function == &primitive::sqrt && known[a].is_quadratic) {
      const NodeId* factors = graph[a].operands;
      const bool is_square = graph[a].op == Op::multiply && factors[0] == factors[1];
      graph.replace(id, is_square ? primitive::abs : primitive::norm, {is_square ? factors[0] : a});
      facts.is_size = true;
    }
    facts.is_size |= !facts.is_step && &function == &primitive::abs;
    facts.is_step |= facts.may_jump;
  }
  return facts;
}

}  // namespace

Seams::Seams(Recording& recording)
    : steers(recording.is_random.size()), is_stepped(recording.reports.size()) {
  Graph& graph = recording.graph;
  const auto matters = [](const Function* function) {
    const bool is_flat = !has_slope(*function) && function != &primitive::outweighs;
    return is_flat || can_tie(*function) || function == &primitive::sqrt;
  };
  if (recording.branches.empty() && std::none_of(graph.functions().begin(), graph.functions().end(), matters))
    return;

  Buffer<Facts> facts(graph.size());
  const auto input_count = static_cast<NodeId>(steers.size());
  for (NodeId id = 0; id < input_count; ++id) facts[id].is_random = recording.is_random[id];
  bool has_seam = !recording.branches.empty();
  const auto is_seam = [&](NodeId id) {
    return facts[id].may_jump || (graph[id].op == Op::call && can_tie(graph.function(graph[id])));
  };
  for (NodeId id = input_count; id < graph.size(); ++id) {
    facts[id] = examine(graph, id, facts);
    has_seam |= is_seam(id);
  }
  for (std::size_t k = 0; k < is_stepped.size(); ++k)
    is_stepped[k] = facts[recording.reports[k]].follows_step;

  facts[recording.objective].is_needed = true;
  for (NodeId id : recording.branches) facts[id].is_needed = facts[id].steers = in_objective = true;
  // With no jump and no tie in the graph, this pass would find nothing.
  for (NodeId id = has_seam ? graph.size() : 0; id-- > input_count;) {
    if (!facts[id].is_needed) continue;
    in_objective |= is_seam(id);
    const bool is_steered = facts[id].steers || facts[id].may_jump;
    for (NodeId operand : is_steered ? graph.operands(id) : shaping_operands(graph, id)) {
      facts[operand].is_needed = true;
      facts[operand].steers |= is_steered;
    }
  }
  for (NodeId id = 0; id < input_count; ++id) steers[id] = facts[id].steers;
}

}  // namespace tmbpy
