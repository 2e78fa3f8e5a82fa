// A differential equation, and the numbers on which its steps are taken.
#pragma once

#include "solve/solver.hpp"
#include "solve/solvers.hpp"
#include "solve/tableaux.hpp"

namespace tmbpy::solve {

// The routines take t, y, the parameters and the modes of solve/switches.hpp.
struct Equation {
  Equation(const Callback& callback, const std::vector<bool>& varies, OdeOptions options);

  // The inputs of the solver, after the parameters.
  Index start_input(Index k) const { return parameter_count + k; }
  Index from_input() const { return parameter_count + size; }
  Index toward_input() const { return from_input() + 1; }
  Index time_input(Index k) const { return from_input() + 2 + k; }
  // By y. Only a stiff equation needs it, and it is dear for a large one.
  const Routine& jacobian() const;
  // Of the states in a task. One that some variables cannot reach, as a dose in the gut, keeps fewer parts.
  Roles state_roles(const Task& task) const;

  Index size, parameter_count, switch_count;
  OdeOptions options;
  // What only changes at a switch, such as the piece of an interpolation that is in use.
  SharedRoutine steady;
  Roles steady_roles;
  // They take the steady numbers and a step h too, and give y′ and h y′.
  SharedRoutine slope, rise;
  // The first takes no modes. It gives them, and for each event whether its function is above and below 0.
  SharedRoutine modes, margins, margins_and_rates;
  // Margins that are curves in time alone. Unlike the state, they do not keep the steps short by themselves.
  std::vector<bool> is_curve;
  bool is_autonomous;  // whether the slope does not read the time
  bool time_varies;    // whether any step ends at a time that has derivatives

 private:
  Formula slope_{0};
  Nodes distances_;  // the margins in its graph
  mutable std::once_flag has_jacobian_;
  mutable SharedRoutine jacobian_;
};

// One step from (t, y) in each lane, of length h.
class Step {
 public:
  Step(const Equation& equation, const Task& task);

  // For a routine of the equation at (t, y), or at the end of the step.
  Runner runner(const Routine& routine, const Jets& jets, bool at_end) const;
  // After the modes have changed.
  void refresh() { steady_runner_.run(steady_); }
  // For the slope or the rise, at `next_t` and these states, with the parts that they have.
  Runner slope_runner(const Routine& routine, const Numbers& states, const Roles& roles) const;
  // Sets the time and gives h y′, at `next_y` and a share of the step.
  void rise(double share, double* rows);
  void set_time(double share) const { combine(next_t.row(), t.row(), {h.row()}, {share}, t.length()); }

  // Sets the scales of errors, from y and `next_y`.
  void set_scales();
  // For each lane, the mean square of errors in the state, by those scales.
  void measure(const double* errors, double* mean_squares) const;

  const Equation& equation;
  const Task& task;
  const Numbers t, y, h, modes, next_t, next_y, scales;
  const Roles roles;             // of the states
  std::vector<int> widths;       // by those roles
  std::vector<Index> live_rows;  // of y. The others are always 0.

 private:
  const Numbers steady_, floors_, ones_;
  Runner steady_runner_;
  std::optional<Runner> rise_runner_;
};

// Each method leaves its result in `next_y`, and gives a lane's `excess`: the ratio of its step to the
// longest that the tolerance allows.
class ExplicitMethod {
 public:
  explicit ExplicitMethod(Step& step);
  void take_step(double* excess);

 private:
  Step& step_;
  const Numbers start_, stage_, rises_, errors_;  // of the live rows alone
  const Numbers lengths_;  // h in each of those rows. If it has derivatives, the rises hold it instead.
  std::vector<const double*> scales_;
  Runner runner_;
};

class ImplicitMethod {
 public:
  explicit ImplicitMethod(Step& step);

  // Evaluates the Jacobian at (t, y), which the others need.
  void linearise() { jacobian_runner_.run(jacobian_); }
  // Roughly, the size of its largest eigenvalue.
  double fastest_rate(int lane) const;
  // Only in the chosen lanes. The result is kept for copy_result().
  void take_step(const std::vector<int>& chosen, double* excess);
  void copy_result(int lane) const;

 private:
  double* block(const Numbers& numbers, int stage) const { return numbers.row(stage * step_.y.size()); }
  void mix(const Numbers& to, const double (*matrix)[radau::stages], const Numbers& from) const;
  dense::LuFactor factor(int lane, int eigenvalue) const;
  void divide(const dense::LuFactor& factor, int first_stage, int stage_count, int lane);
  void find_correction(const std::vector<int>& lanes,
                       const std::vector<std::vector<dense::LuFactor>>& factors);

  Step& step_;
  const Numbers jacobian_, rises_, residuals_, work_;
  Runner jacobian_runner_;
  dense::Array right_side_;
};

}  // namespace tmbpy::solve
