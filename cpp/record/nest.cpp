#include "record/nest.hpp"

#include <algorithm>

#include "ir/differentiate.hpp"
#include "record/replay.hpp"

namespace tmbpy {
namespace {

thread_local std::uint32_t nests_begun = 0;

}  // namespace

thread_local Nest* Nest::innermost = nullptr;

Nest::Nest(const Reals& x) : outside_(x), outer_(innermost), serial_(++nests_begun) {
  while (variables_.size() < x.size()) variables_.push_back(real_of(graph_.add_input()));
  innermost = this;
}

template <class Operands>
Nest& Nest::of(const Operands& operands) {
  std::uint32_t latest = 0;
  for (const Real& x : operands) latest = std::max(latest, is_nested(x) ? RealAccess::nest(x) : 0);
  if (latest == 0) return *captor;
  for (Nest* nest = innermost; nest; nest = nest->outer_) {
    if (nest->serial_ == latest) return *nest;
  }
  refuse_stray();
}

void Nest::refuse_stray() {
  fail(
      ErrorKind::value,
      "a value from within a function that was given to a solver, or to autodiff::, was kept and used later");
}

NodeId Nest::node_of(const Real& x) {
  if (!x.depends_on_parameters()) return graph_.constant(x.value());
  if (is_nested(x) && RealAccess::nest(x) == serial_) return RealAccess::address(x);
  return import(x);
}

NodeId Nest::import(const Real& x) { return add_input(x); }

NodeId Nest::add_input(const Real& outside) {
  replay_new_nodes();
  outside_.push_back(outside);
  return graph_.add_input();
}

Expressions Nest::expressions_of(const Reals& numbers) {
  Expressions expressions;
  for (const Real& x : numbers) expressions.push_back({&graph_, node_of(x)});
  return expressions;
}

Real Nest::real_of(NodeId id) {
  replay_new_nodes();
  return RealAccess::nested(outside_[id], serial_, id);
}

void Nest::replay_new_nodes() {
  auto id = static_cast<NodeId>(outside_.size());
  if (id >= graph_.size()) return;
  for (outside_.resize(graph_.size()); id < graph_.size(); ++id) replay(graph_, id, outside_.data());
}

Nest::Reals Nest::pullback(const Reals& y, const Reals& weights) {
  const Expressions slopes =
      differentiate(expressions_of(y), expressions_of(weights), expressions_of(variables_));
  replay_new_nodes();
  Reals gradient;
  for (const Expression& slope : slopes) gradient.push_back(slope.is_zero() ? 0 : outside_[slope.node]);
  return gradient;
}

Real Nest::operate(Op op, const Function* function, std::initializer_list<Real> operands) {
  Nest& nest = of(operands);
  NodeId x[max_arity] = {};
  std::transform(operands.begin(), operands.end(), x, [&](const Real& each) { return nest.node_of(each); });
  Graph& graph = nest.graph_;
  return nest.real_of(op == Op::call     ? graph.call(*function, x)
                      : op == Op::negate ? graph.negate(x[0])
                                         : graph.arithmetic(op, x[0], x[1]));
}

Nest::Reals Nest::operate(std::shared_ptr<const Subgraph> subgraph, const Reals& operands) {
  Nest& nest = of(operands);
  Reals results;
  for (const Expression& y : call(std::move(subgraph), nest.expressions_of(operands)))
    results.push_back(nest.real_of(y.node));
  return results;
}

double Nest::branch(const Real& step) { return of(std::array{step}).take_branch(RealAccess::address(step)); }

double Nest::take_branch(NodeId step) {
  branches_.push_back(step);
  return tmbpy::branch(outside_[step]);
}

Recording Nest::finish(const Reals& y) {
  Recording recording{Graph(0), {}, no_node, {}, branches_, {}};
  for (const Real& output : y) recording.reports.push_back(node_of(output));
  for (const NodeId id : branches_) recording.branch_values.push_back(outside_[id].value());
  recording.graph = std::move(graph_);
  return recording;
}

}  // namespace tmbpy
