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

// A step as y = f(x), where c is the node's other operand.
struct Local {
  enum class Form { shift, reflection, product, quotient, reciprocal, odds, rounding, power, function, none };

  Local(const Trace& trace, const Step& step)
      : node(trace.graph()[step.node]),
        is_first(node.operands[0] == step.operand),
        other(node.arity > 1 ? node.operands[is_first] : step.operand),
        function(node.op == Op::call ? &trace.graph().function(node) : nullptr),
        x(trace.values[step.operand]),
        c(node.arity > 1 ? trace.values[other] : 0),
        form(is_odds(trace, step.node) ? Form::odds : find_form()) {}

  Form find_form() const {
    // clang-format off
    switch (node.op) {
      case Op::add:      return Form::shift;
      case Op::subtract: return is_first ? Form::shift : Form::reflection;
      case Op::negate:   return Form::reflection;
      case Op::divide:   return is_first ? Form::quotient : Form::reciprocal;
      case Op::multiply: case Op::strong_multiply: return Form::product;
      case Op::constant: case Op::input: case Op::linear: case Op::application: case Op::result:
        return Form::none;
      case Op::call:     break;
    }
    // clang-format on
    if (function == &primitive::trunc || function == &primitive::rint || function == &primitive::floor)
      return Form::rounding;
    if (function == &primitive::pow) return is_first && c != std::floor(c) ? Form::power : Form::none;
    return find_inverse(*function) ? Form::function : Form::none;
  }

  double partial(int by_x, int by_c) const {
    const double point[] = {x, c, 0};
    return partials_at(*function, point, by_x + by_c, ~0u)[partial_number(function->arity, by_x, by_c)];
  }

  const Node& node;
  bool is_first;
  NodeId other;
  const Function* function;
  double x, c;
  Form form;
};
using Form = Local::Form;

}  // namespace

bool is_odds(const Trace& trace, NodeId id) {
  const Graph& graph = trace.graph();
  if (graph[id].op != Op::divide) return false;
  const Node& below = graph[graph[id].operands[1]];
  return below.op == Op::subtract && below.operands[1] == graph[id].operands[0] &&
         graph.is_constant(below.operands[0]) && graph[below.operands[0]].value() == 1;
}

bool is_affine(const Trace& trace, const Step& step) {
  const Form form = Local(trace, step).form;
  return form != Form::reciprocal && form != Form::odds && form != Form::power && form != Form::function;
}

bool can_undo(const Trace& trace, const Step& step, bool is_discrete) {
  const Form form = Local(trace, step).form;
  return form != Form::none && (is_discrete || form != Form::rounding);
}

// clang-format off
double undo(const Trace& trace, const Step& step, double y) {
  const Local local(trace, step);
  switch (local.form) {
    case Form::shift:      return local.node.op == Op::add ? y - local.c : y + local.c;
    case Form::reflection: return local.c - y;
    case Form::product:    return y / local.c;
    case Form::quotient:   return y * local.c;
    case Form::reciprocal: return local.c / y;
    case Form::odds:       return y / (1 + y);
    case Form::rounding:   return y;
    case Form::power:      return y >= 0 ? std::pow(y, 1 / local.c) : NAN;
    case Form::function:   return find_inverse(*local.function)(y);
    case Form::none:       break;
  }
  return NAN;
}

double slope(const Trace& trace, const Step& step) {
  const Local local(trace, step);
  switch (local.form) {
    case Form::shift: case Form::rounding: return 1;
    case Form::power: case Form::function: return local.partial(1, 0);
    case Form::reflection: return -1;
    case Form::product:    return local.c;
    case Form::quotient:   return 1 / local.c;
    case Form::reciprocal: return -local.c / (local.x * local.x);
    case Form::odds:       return 1 / ((1 - local.x) * (1 - local.x));
    case Form::none:       break;
  }
  return NAN;
}

void differentiate_log_slope(const Trace& trace, const Step& step,
                             const std::function<void(NodeId, double)>& add) {
  const Local local(trace, step);
  switch (local.form) {
    case Form::shift: case Form::reflection: case Form::rounding: case Form::none: return;
    case Form::product:    return add(local.other, 1 / local.c);
    case Form::quotient:   return add(local.other, -1 / local.c);
    case Form::odds:       return add(step.operand, 2 / (1 - local.x));
    case Form::reciprocal: add(local.other, 1 / local.c); return add(step.operand, -2 / local.x);
    case Form::power:      add(local.other, local.partial(1, 1) / local.partial(1, 0)); [[fallthrough]];
    case Form::function:   return add(step.operand, local.partial(2, 0) / local.partial(1, 0));
  }
}
// clang-format on

}  // namespace tmbpy::simulation
