// A root, an integral or the solution of a differential equation, as one operation.
//
// A solver only says how to solve on jets. It adapts afresh at each point and for each order, with the
// derivatives among what it controls. So each derivative is as exact as the value, and none passes through
// the solver's own choices. The pullbacks of every order come from that, in solver.cpp.
#pragma once

#include <string>

#include "record/callback.hpp"
#include "solve/routine.hpp"

namespace tmbpy::solve {

// Why a problem has no answer: a printf format, which may show the number.
struct Trouble {
  const char* words = nullptr;
  double number = 0;

  explicit operator bool() const { return words != nullptr; }
};

// One problem in each lane.
struct Task {
  Runner::Source inputs(Index first, Index count) const { return {x, first, count, roles.data()}; }

  const Jets& jets;
  const Roles& roles;  // of x, which has all the parts of each input that is not plain
  const Numbers &x, &y;
  int lane_count;
  std::vector<Trouble> troubles;  // where one is set, y is not read
};

class Solver {
 public:
  virtual ~Solver() = default;
  virtual void solve(Task& task) const = 0;
  // The one of the `own_inputs` that an output reads, or -1.
  virtual Index own_input(Index /*output*/) const { return -1; }

  Index output_count = 0;
  // Of the formula, and of the numbers that are in use at once. They choose among ways to get derivatives.
  Index formula_size = 0, state_size = 1;
  // 1 if the values are better taken from the run for the first derivatives, which are nearly always wanted.
  int first_order = 0;
  // Inputs of which each output reads at most one, as the state at a time does. They count as one variable.
  Index first_own_input = 0, own_input_count = 0;
};

// The inputs of a solver are the callback's parameters and then `more`. One is made for each formula and
// `settings`, and is told which of its inputs vary, of which it clears those that its result does not follow.
// The name must last, and messages use it.
using MakeSolver = std::function<std::unique_ptr<const Solver>(std::vector<bool>& varies)>;
Reals apply(const char* name, const Callback& callback, const Reals& more,
            const std::vector<double>& settings, const MakeSolver& make);

}  // namespace tmbpy::solve
