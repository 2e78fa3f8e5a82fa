// A recording within a run, of a function that the model differentiates itself.
//
// Operations on a nest's variables go to a graph of its own. Each node is also replayed on the numbers
// outside, which may be constants, the tape's variables or those of another nest. So the derivatives that are
// added to the graph come out as ordinary operations, and can be differentiated in turn.
#pragma once

#include "ir/subgraph.hpp"
#include "record/faults.hpp"
#include "record/recording.hpp"

namespace tmbpy {

inline bool is_nested(const Real& x) { return RealAccess::tape(x) == RealAccess::nest_tape; }

class Nest {
 public:
  using Reals = std::vector<Real>;

  // Its variables start as x. Nests end in the reverse of the order in which they began.
  explicit Nest(const Reals& x);
  Nest(const Nest&) = delete;
  ~Nest() { innermost = outer_; }

  const Reals& variables() const { return variables_; }
  // The derivatives of Σ weights × y by the variables, as numbers outside.
  Reals pullback(const Reals& y, const Reals& weights);
  // Ends the recording, with y as its reports.
  Recording finish(const Reals& y);

  // For the operations of Real, when an operand is nested.
  static Real operate(Op op, const Function* function, std::initializer_list<Real> operands);
  static Reals operate(std::shared_ptr<const Subgraph> subgraph, const Reals& operands);
  static double branch(const Real& step);

  [[noreturn]] static void refuse_stray();

  // The calling thread's. Whoever jumps out of a nest with longjmp must put back what it was before.
  static thread_local Nest* innermost;

 private:
  template <class Operands>
  static Nest& of(const Operands& operands);
  NodeId node_of(const Real& x);
  Expressions expressions_of(const Reals& numbers);
  Real real_of(NodeId id);
  void replay_new_nodes();

  Nest* const outer_;
  const std::uint32_t serial_;
  Graph graph_{0};
  std::vector<NodeId> branches_;
  Reals outside_, variables_;  // the first has each node's number outside
};

}  // namespace tmbpy
