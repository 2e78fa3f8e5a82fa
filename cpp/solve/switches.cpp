#include "solve/switches.hpp"

#include <algorithm>

#include "ir/primitives.hpp"

namespace tmbpy::solve {
namespace {

// Gives the mode of a switch: a comparison of a and b, or the floor of a.
using OnSwitch = std::function<NodeId(const Function& function, NodeId a, NodeId b)>;

// A call as its switches, or no_node if it has none.
NodeId rewrite(const Function* function, const Nodes& x, Graph& graph, const OnSwitch& on_switch) {
  const auto zero = [&] { return graph.constant(0); };
  const auto less = [&](NodeId a, NodeId b) { return on_switch(primitive::less, a, b); };
  const auto floor = [&](NodeId a) { return on_switch(primitive::floor, a, a); };
  const auto ceil = [&](NodeId a) { return graph.negate(floor(graph.negate(a))); };
  const auto choose = [&](std::array<NodeId, 3> choice) {
    return graph.call(primitive::select, choice.data());
  };
  if (function == &primitive::less || function == &primitive::less_equal)
    return on_switch(*function, x[0], x[1]);
  if (function == &primitive::abs) return choose({less(x[0], zero()), graph.negate(x[0]), x[0]});
  if (function == &primitive::sign)
    return choose({less(x[0], zero()), graph.constant(-1), less(zero(), x[0])});
  if (function == &primitive::floor) return floor(x[0]);
  if (function == &primitive::ceil) return ceil(x[0]);
  if (function == &primitive::rint) return floor(graph.add(x[0], graph.constant(0.5)));
  if (function == &primitive::trunc) return choose({less(x[0], zero()), ceil(x[0]), floor(x[0])});
  return no_node;
}

// For each node, whether it moves smoothly with the variables.
std::vector<bool> find_moving(const Graph& graph, Index variable_count) {
  std::vector<bool> moves(variable_count, true);
  moves.resize(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    const unsigned flat = graph[id].op == Op::call ? graph.function(graph[id]).zero_partials : 0;
    int k = 0;
    for (const NodeId operand : graph.operands(id))
      if (!(flat && flat >> ++k & 1) && moves[operand]) moves[id] = true;
  }
  return moves;
}

}  // namespace

Switches::Switches(const Formula& formula, Index variable_count) : modes(formula.input_count) {
  const std::vector<bool> moves = find_moving(formula.graph, variable_count);
  const auto copy = [&](Graph& into, const OnSwitch& on_switch) {
    const auto copy_one = [&](const Graph& from, NodeId id, const Nodes& operands, Graph& to) {
      const NodeRange sources = from.operands(id);
      const bool may_switch =
          from[id].op == Op::call && from[id].partial == 0 &&
          std::any_of(sources.begin(), sources.end(), [&](NodeId x) -> bool { return moves[x]; });
      const NodeId made = may_switch ? rewrite(&from.function(from[id]), operands, to, on_switch) : no_node;
      return made != no_node ? made : copy_node(from, id, operands, to);
    };
    return insert(formula, node_run(0, formula.input_count), into, copy_one);
  };
  const Nodes outputs = copy(modes.graph, [&](const Function& function, NodeId a, NodeId b) {
    return modes.outputs.emplace_back(modes.graph.call(function, std::array{a, b}.data()));
  });

  locked = Formula(formula.input_count + modes.output_count());
  Graph& graph = locked.graph;
  Nodes distances;
  locked.outputs = copy(graph, [&](const Function& function, NodeId a, NodeId b) {
    const auto mode = static_cast<NodeId>(formula.input_count + distances.size());
    const auto minus = [&](NodeId x, NodeId y) { return graph.arithmetic(Op::subtract, x, y); };
    const NodeId one = graph.constant(1);
    distances.push_back(&function == &primitive::floor
                            ? graph.multiply(minus(a, mode), minus(graph.add(mode, one), a))
                            : graph.multiply(minus(graph.add(mode, mode), one), minus(b, a)));
    return mode;
  });
  modes.outputs.insert(modes.outputs.end(), outputs.begin(), outputs.end());
  margins = locked;
  margins.outputs = distances;
}

}  // namespace tmbpy::solve
