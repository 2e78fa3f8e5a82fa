// A recording within a run, of a function that the model differentiates itself.
//
// Operations on a nest's variables go to a graph of its own. Each node is also replayed on the numbers
// outside, which may be constants, the tape's variables or those of another nest. So the derivatives that are
// added to the graph come out as ordinary operations, and can be differentiated in turn.
#pragma once

#include <utility>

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
  virtual ~Nest() { innermost = outer_; }

  const Reals& variables() const { return variables_; }
  const Nest* outer() const { return outer_; }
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

  // While it is set, this nest also takes the arithmetic on the tape's variables.
  static inline Nest* captor = nullptr;
  class Uncaptured {
   public:
    ~Uncaptured() { captor = before_; }

   private:
    Nest* const before_ = std::exchange(captor, nullptr);
  };

 protected:
  // The node that stands for a variable from outside.
  virtual NodeId import(const Real& x);
  virtual double take_branch(NodeId step);
  NodeId node_of(const Real& x);
  NodeId add_input(const Real& outside);

  Graph graph_{0};
  Reals outside_;  // each node's number outside

 private:
  template <class Operands>
  static Nest& of(const Operands& operands);
  Expressions expressions_of(const Reals& numbers);
  Real real_of(NodeId id);
  void replay_new_nodes();

  Nest* const outer_;
  const std::uint32_t serial_;
  std::vector<NodeId> branches_;
  Reals variables_;
};

}  // namespace tmbpy
