#include "analysis/seams.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "ir/primitives.hpp"
#include "ir/ties.hpp"

namespace tmbpy {
namespace {

// What is known of a node, as bits.
using Facts = std::uint16_t;
constexpr Facts is_random = 1;
constexpr Facts is_level = 2;      // constant in pieces, or throughout
constexpr Facts is_quadratic = 4;  // a sum of products, so that it has no slope where all their factors are 0
constexpr Facts may_jump = 8;      // although its operands do not
constexpr Facts is_size = 16;      // an absolute value or a norm
constexpr Facts follows_step = 32;
constexpr Facts follows_edge = 64;  // a mask may have made it NaN or infinite
constexpr Facts is_seam = 128, is_needed = 256, is_steering = 512;

// The operands that shape a node where it is finite. A guard, or a density's test of its domain, is no seam.
inline NodeRange shaping_operands(const Graph& graph, NodeId id) {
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

// Completes what a call inherits.
unsigned examine_call(Graph& graph, NodeId id, unsigned facts, const Facts* known) {
  const Node& node = graph[id];
  const Function& function = graph.function(node);
  const NodeId a = node.operands[0], b = node.operands[node.arity > 1];
  const NodeRange shaping = shaping_operands(graph, id);
  facts &= ~follows_step;
  for (const NodeId operand : shaping) facts |= known[operand] & follows_step;
  if (!has_slope(function)) {
    if ((node.arity == 2 && a == b) || !is_step(function)) facts |= is_level;
    // A test for NaN, as in nansum, can make an edge into a finite jump.
    if (!(facts & is_level) || (facts & follows_edge && is_step(function))) facts |= may_jump | follows_step;
  }
  if (function.piece == Piece::choice && shaping.first != node.operands) facts |= follows_edge;
  if (facts & is_level) {
    if (can_tie(function)) graph.replace(id, settled(function), {a, b});
  } else if (&function == &primitive::sqrt && known[a] & is_quadratic) {
    const NodeId* factors = graph[a].operands;
    const bool is_square = graph[a].op == Op::multiply && factors[0] == factors[1];
    graph.replace(id, is_square ? primitive::abs : primitive::norm, {is_square ? factors[0] : a});
    facts |= is_size;
  } else if (&function == &primitive::abs) {
    facts |= is_size;
  }
  if (can_tie(graph.function(node))) facts |= is_seam;
  return facts & may_jump ? facts | is_level | is_seam : facts;
}

inline unsigned examine(Graph& graph, NodeId id, const Facts* known) {
  const Node& node = graph[id];
  unsigned of_any = 0, of_all = ~0u;
  graph.for_each_operand(id, [&](NodeId operand) { of_any |= known[operand], of_all &= known[operand]; });
  const unsigned facts = (of_any & (is_random | follows_step | follows_edge)) | (of_all & is_level);
  const NodeId a = node.operands[0], b = node.operands[1];
  switch (node.op) {
    case Op::subtract:
      return a == b ? facts | is_level : facts;  // as in the distance of a point from itself
    case Op::add:
      return facts | (of_all & is_quadratic);
    case Op::divide: {
      // A sign may be written x / |x|, or |x| / x.
      const bool is_sign = known[b] & is_size || (known[a] & is_size && !(known[b] & is_level));
      return facts | (known[a] & is_quadratic) | (is_sign ? may_jump | follows_step | is_seam : 0);
    }
    case Op::multiply: {
      const auto [step, other] = known[a] & is_level ? std::pair(a, b) : std::pair(b, a);
      // A multiple of the random effects stays a product, which the planner knows to be linear in them.
      const bool is_gate = known[step] & is_level && known[step] & follows_step &&
                           !(known[other] & is_level) &&
                           (known[step] & is_random || !(known[other] & is_random));
      if (is_gate) graph.replace(id, primitive::gate, {step, other});
      return facts | (graph.is_constant(b) ? known[a] & is_quadratic : is_quadratic) |
             (is_gate && can_tie(primitive::gate) ? is_seam : 0);
    }
    case Op::call:
      return examine_call(graph, id, facts, known);
    default:
      return facts;
  }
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
  for (NodeId id = 0; id < input_count; ++id) facts[id] = recording.is_random[id] ? is_random : 0;
  unsigned found = recording.branches.empty() ? 0 : is_seam;
  for (NodeId id = input_count; id < graph.size(); ++id)
    found |= facts[id] = examine(graph, id, facts.data());
  for (std::size_t k = 0; k < is_stepped.size(); ++k)
    is_stepped[k] = facts[recording.reports[k]] & follows_step;
  if (!(found & is_seam)) return;

  facts[recording.objective] |= is_needed;
  for (NodeId id : recording.branches) facts[id] |= is_needed | is_steering, in_objective = true;
  for (NodeId id = graph.size(); id-- > input_count;) {
    if (!(facts[id] & is_needed)) continue;
    if (facts[id] & is_seam) in_objective = true;
    if (facts[id] & (is_steering | may_jump)) {
      graph.for_each_operand(id, [&](NodeId operand) { facts[operand] |= is_needed | is_steering; });
    } else {
      for (NodeId operand : shaping_operands(graph, id)) facts[operand] |= is_needed;
    }
  }
  for (NodeId id = 0; id < input_count; ++id) steers[id] = facts[id] & is_steering;
}

}  // namespace tmbpy
