// A graph on numbers, one node at a time: on doubles to evaluate it, and on Reals to record it again.
#pragma once

#include "record/subgraphs.hpp"

namespace tmbpy {

// Partial derivative `number` of a function, as an operation with derivatives of its own.
Real apply_partial(const Function& function, int number, const Real* x);

// The same as a function. Where `function` gives no more orders, it has differences of the last.
const Function& partial_of(const Function& function, int number);

// Sets values[id] from those of its operands. An application sets its results.
template <class Number>
void replay(const Graph& graph, NodeId id, Number* values) {
  const auto store = [&](NodeId place, const Real& y) {
    if constexpr (std::is_same_v<Number, Real>) {
      values[place] = y;
    } else {
      values[place] = y.value();
    }
  };
  const Node& node = graph[id];
  Number x[max_arity] = {};
  for (int k = 0; k < node.arity; ++k) x[k] = values[node.operands[k]];
  switch (node.op) {
    case Op::input:
    case Op::result:
    case Op::row:
      return;
    case Op::constant:
      return store(id, node.value());
    case Op::add:
      return store(id, x[0] + x[1]);
    case Op::subtract:
      return store(id, x[0] - x[1]);
    case Op::multiply:
    case Op::strong_multiply:
      return store(id, x[0] * x[1]);
    case Op::divide:
      return store(id, x[0] / x[1]);
    case Op::negate:
      return store(id, -x[0]);
    case Op::call:
      return store(id, apply_partial(graph.function(node), node.partial,
                                     std::array<Real, 3>{x[0], x[1], x[2]}.data()));
    case Op::linear: {
      const double* factor = graph.factors(node);
      for (const NodeId operand : graph.operands(id)) x[0] += *factor++ * values[operand];
      return store(id, x[0]);
    }
    case Op::application: {
      std::vector<Real> inputs;
      for (const NodeId operand : graph.operands(id)) inputs.push_back(values[operand]);
      for (const Real& y : tmbpy::apply(subgraph_of(graph.application(node)), inputs)) store(++id, y);
    }
  }
}

}  // namespace tmbpy
