#include "ir/expression.hpp"

namespace tmbpy {

Expression operator+(Expression a, Expression b) {
  return a.is_zero() ? b : b.is_zero() ? a : Expression{a.graph, a.graph->add(a.node, b.node)};
}

// The graph makes this one subtraction.
Expression operator-(Expression a, Expression b) { return a + -b; }

Expression operator-(Expression a) { return -1 * a; }

Expression operator*(double factor, Expression a) {
  return a.is_zero() ? a : Expression{a.graph, a.graph->multiply(a.node, a.graph->constant(factor))};
}

Expressions call(std::shared_ptr<const Callable> callee, const Expressions& inputs) {
  Expressions outputs(callee->output_count());
  Application application{std::move(callee), {}};
  for (const Expression& input : inputs) {
    if (input.is_zero()) return outputs;
    application.inputs.push_back(input.node);
  }
  Graph* graph = inputs.front().graph;
  NodeId next = graph->apply(std::move(application));
  for (Expression& output : outputs) output = {graph, next++};
  return outputs;
}

}  // namespace tmbpy
