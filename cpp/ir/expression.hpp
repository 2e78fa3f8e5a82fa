// Nodes with the operators of algebra, in which pullbacks are written.
#pragma once

#include "ir/graph.hpp"

namespace tmbpy {

// A node of a graph. The default one is zero everywhere, and has any shape.
struct Expression {
  Graph* graph = nullptr;
  NodeId node = no_node;

  bool is_zero() const { return node == no_node; }
};
using Expressions = std::vector<Expression>;

Expression operator+(Expression a, Expression b);
Expression operator-(Expression a, Expression b);
Expression operator-(Expression a);
Expression operator*(double factor, Expression a);

// What a graph can call with any number of inputs and outputs: an Operation where its nodes are matrices, and
// a Subgraph where they are numbers. It is immutable, and threads share it.
class Callable : public std::enable_shared_from_this<Callable> {
 public:
  virtual ~Callable() = default;
  virtual Index output_count() const { return 1; }
  // The derivative of Σ weights × y by each of the inputs x. Some of the weights may be zero, but not all.
  virtual Expressions pullback(const Expressions& x, const Expressions& y,
                               const Expressions& weights) const = 0;
};

// Only weights are ever zero, and a pullback is linear in them. So if an input is zero, the outputs are.
Expressions call(std::shared_ptr<const Callable> callee, const Expressions& inputs);

}  // namespace tmbpy
