#include "simulate/path.hpp"

#include <cmath>
#include <map>

#include "ir/primitives.hpp"

namespace tmbpy::simulation {
namespace {

using Inverse = double (*)(double);

// Null unless the node calls one of these.
Inverse find_inverse(const Graph& graph, NodeId id) {
  static const std::map<const Function*, Inverse> inverses = {
      {&primitive::exp, [](double y) { return std::log(y); }},
      {&primitive::log, [](double y) { return std::exp(y); }},
      {&primitive::expm1, [](double y) { return std::log1p(y); }},
      {&primitive::log1p, [](double y) { return std::expm1(y); }},
      {&primitive::sinh, [](double y) { return std::asinh(y); }},
      {&primitive::asinh, [](double y) { return std::sinh(y); }},
      {&primitive::tanh, [](double y) { return std::atanh(y); }},
      {&primitive::atanh, [](double y) { return std::tanh(y); }},
      {&primitive::sqrt, [](double y) { return y >= 0 ? y * y : NAN; }},
      {&primitive::invlogit, [](double y) { return std::log(y) - std::log1p(-y); }},
      {&primitive::log1p_exp, [](double y) { return y + std::log(-std::expm1(-y)); }},
  };
  const auto found = graph[id].op == Op::call ? inverses.find(&graph.function(graph[id])) : inverses.end();
  return found == inverses.end() ? nullptr : found->second;
}

bool is_rounding(const Trace& trace, NodeId id) {
  return trace.calls(id, primitive::trunc) || trace.calls(id, primitive::rint) ||
         trace.calls(id, primitive::floor);
}

// The value of the other operand, of a node that has two.
double other(const Trace& trace, const Step& step) {
  return trace.values[trace.graph()[step.node].operands[1 - position(trace, step)]];
}

}  // namespace

bool is_odds(const Trace& trace, NodeId id) {
  const Graph& graph = trace.graph();
  if (graph[id].op != Op::divide) return false;
  const Node& below = graph[graph[id].operands[1]];
  return below.op == Op::subtract && below.operands[1] == graph[id].operands[0] &&
         graph.is_constant(below.operands[0]) && graph[below.operands[0]].value() == 1;
}

bool is_affine(const Trace& trace, const Step& step) {
  const Op op = trace.graph()[step.node].op;
  if (op == Op::divide) return position(trace, step) == 0 && !is_odds(trace, step.node);
  return op != Op::call || is_rounding(trace, step.node);
}

bool can_undo(const Trace& trace, const Step& step, bool is_discrete) {
  if (is_rounding(trace, step.node)) return is_discrete;
  if (trace.calls(step.node, primitive::pow))
    return position(trace, step) == 0 && other(trace, step) != std::floor(other(trace, step));
  const Op op = trace.graph()[step.node].op;
  return op == Op::call ? find_inverse(trace.graph(), step.node) != nullptr
                        : op != Op::linear && op != Op::result;
}

double undo(const Trace& trace, const Step& step, double y) {
  if (is_odds(trace, step.node)) return y / (1 + y);
  if (is_rounding(trace, step.node)) return y;
  if (const Inverse inverse = find_inverse(trace.graph(), step.node)) return inverse(y);
  const bool is_first = position(trace, step) == 0;
  // clang-format off
  switch (trace.graph()[step.node].op) {
    case Op::negate:   return -y;
    case Op::add:      return y - other(trace, step);
    case Op::subtract: return is_first ? y + other(trace, step) : other(trace, step) - y;
    case Op::divide:   return is_first ? y * other(trace, step) : other(trace, step) / y;
    case Op::call:     return y >= 0 ? std::pow(y, 1 / other(trace, step)) : NAN;  // a power
    case Op::multiply: case Op::strong_multiply: return y / other(trace, step);
    case Op::constant: case Op::input: case Op::linear: case Op::application: case Op::result:
    case Op::row:      break;
  }
  // clang-format on
  return NAN;
}

double slope(const Trace& trace, const Step& step) {
  if (is_odds(trace, step.node)) return std::pow(1 - trace.values[step.operand], -2);
  return is_rounding(trace, step.node) ? 1 : trace.partial(step.node, position(trace, step));
}

}  // namespace tmbpy::simulation
