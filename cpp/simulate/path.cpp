#include "simulate/path.hpp"

#include <cmath>
#include <map>

#include "ir/primitives.hpp"

namespace tmbpy::simulation {
namespace {

using Inverse = double (*)(double);

Inverse find_inverse(const Function& function) {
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
  const auto found = inverses.find(&function);
  return found == inverses.end() ? nullptr : found->second;
}

bool rounds(const Trace& trace, NodeId id) {
  return trace.calls(id, primitive::trunc) || trace.calls(id, primitive::rint) ||
         trace.calls(id, primitive::floor);
}

// A step with its numbers.
struct Local {
  Local(const Trace& trace, const Step& step)
      : node(trace.graph()[step.node]),
        is_first(node.operands[0] == step.operand),
        other(node.arity > 1 ? node.operands[is_first] : step.operand),
        function(node.op == Op::call ? &trace.graph().function(node) : nullptr),
        x(trace.values[step.operand]),
        c(trace.values[other]) {}

  double partial(int by_x, int by_c) const {
    const double point[] = {x, c, 0};
    return partials_at(*function, point, by_x + by_c, ~0u)[partial_number(function->arity, by_x, by_c)];
  }

  const Node& node;
  bool is_first;
  NodeId other;
  const Function* function;
  double x, c;  // the operand, and the other one
};

}  // namespace

bool is_odds(const Trace& trace, NodeId id) {
  const Graph& graph = trace.graph();
  if (graph[id].op != Op::divide) return false;
  const Node& below = graph[graph[id].operands[1]];
  return below.op == Op::subtract && below.operands[1] == graph[id].operands[0] &&
         graph.is_constant(below.operands[0]) && graph[below.operands[0]].value() == 1;
}

bool is_affine(const Trace& trace, const Step& step) {
  const Local local(trace, step);
  if (local.node.op == Op::divide) return local.is_first && !is_odds(trace, step.node);
  return !local.function || rounds(trace, step.node);
}

bool can_undo(const Trace& trace, const Step& step, bool is_discrete) {
  const Local local(trace, step);
  if (local.node.op == Op::result || local.node.op == Op::application) return false;
  if (local.function == &primitive::pow) return local.is_first && local.c != std::floor(local.c);
  return !local.function || find_inverse(*local.function) || (is_discrete && rounds(trace, step.node));
}

double undo(const Trace& trace, const Step& step, double y) {
  const Local local(trace, step);
  const double c = local.c;
  if (is_odds(trace, step.node)) return y / (1 + y);
  if (rounds(trace, step.node)) return y;
  if (local.function == &primitive::pow) return y >= 0 ? std::pow(y, 1 / c) : NAN;
  // clang-format off
  switch (local.node.op) {
    case Op::add:      return y - c;
    case Op::subtract: return local.is_first ? y + c : c - y;
    case Op::divide:   return local.is_first ? y * c : c / y;
    case Op::negate:   return -y;
    case Op::call:     return find_inverse(*local.function)(y);
    default:           return y / c;
  }
  // clang-format on
}

double slope(const Trace& trace, const Step& step) {
  const Local local(trace, step);
  const double x = local.x, c = local.c;
  if (is_odds(trace, step.node)) return 1 / ((1 - x) * (1 - x));
  if (rounds(trace, step.node)) return 1;
  // clang-format off
  switch (local.node.op) {
    case Op::add:      return 1;
    case Op::subtract: return local.is_first ? 1 : -1;
    case Op::divide:   return local.is_first ? 1 / c : -c / (x * x);
    case Op::negate:   return -1;
    case Op::call:     return local.partial(1, 0);
    default:           return c;
  }
  // clang-format on
}

void differentiate_log_slope(const Trace& trace, const Step& step,
                             const std::function<void(NodeId, double)>& add) {
  const Local local(trace, step);
  if (is_odds(trace, step.node)) {
    add(step.operand, 2 / (1 - local.x));
  } else if (local.node.op == Op::multiply) {
    add(local.other, 1 / local.c);
  } else if (local.node.op == Op::divide) {
    add(local.other, (local.is_first ? -1 : 1) / local.c);
    if (!local.is_first) add(step.operand, -2 / local.x);
  } else if (!is_affine(trace, step)) {
    add(step.operand, local.partial(2, 0) / local.partial(1, 0));
    if (local.node.arity > 1) add(local.other, local.partial(1, 1) / local.partial(1, 0));
  }
}

}  // namespace tmbpy::simulation
