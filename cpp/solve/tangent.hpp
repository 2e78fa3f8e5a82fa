// Forward differentiation, from graph to graph. A solver's steps carry their derivatives along, so that no
// path need be stored and the error of each derivative can be controlled.
#pragma once

#include "ir/formula.hpp"
#include "solve/jets.hpp"

namespace tmbpy::solve {

// The derivatives of nodes along one direction. A derivative that is zero everywhere is no_node.
class Tangent {
 public:
  explicit Tangent(Graph& graph) : graph_(graph) {}

  // Inputs that are not set do not move.
  void set(NodeId input, NodeId derivative) { known_[input] = derivative; }
  NodeId operator()(NodeId id);
  // With the constant 0 for no_node.
  NodeId or_zero(NodeId id);

 private:
  Expression derive(NodeId id);
  Expression derive_call(NodeId id);
  Expression derive_application(NodeId id);
  Expression known(NodeId id) { return {&graph_, known_.at(id)}; }
  Expression times(Expression a, NodeId b);

  Graph& graph_;
  std::unordered_map<NodeId, NodeId> known_;
};

// The derivatives of `outputs` by each of the inputs `by` in turn.
Nodes jacobian(Graph& graph, const Nodes& outputs, const Nodes& by);

// The formula on the parts that its inputs keep. The roles of the outputs may follow those of the inputs.
// Without them it gives all the parts of each.
Formula lift(const Formula& formula, const Jets& jets, const Roles& roles);

}  // namespace tmbpy::solve
