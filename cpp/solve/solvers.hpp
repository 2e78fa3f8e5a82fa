// The solvers, for both front ends. Where one fails its results are NaN, and say why. Names are for that.
#pragma once

#include "record/callback.hpp"

namespace tmbpy::solve {

// Where the outputs are 0, by Newton's method. If it `iterates`, the outputs are f(x) - x, and x ← f(x) is
// repeated first. Equations that share no variable are solved apart.
Reals find_root(const char* name, const Callback& residuals, const Reals& start, bool iterates = false);

// Of one equation, which changes sign between the ends.
Real find_root_between(const char* name, const Callback& residual, const Real& from, const Real& to);

// The place of a local minimum, and then its value. Bounds may be infinite. An empty `start` asks for the
// best of a grid between the bounds of one variable.
Reals find_minimum(const char* name, const Callback& objective, const Reals& start, const Reals& lower,
                   const Reals& upper);

// Of each output of a function of one variable. Limits may be infinite.
Reals integrate(const char* name, const Callback& integrand, const Real& from, const Real& to,
                const Reals& break_points, double tolerance);

struct Control {
  int most_intervals;
  double relative, absolute;  // to meet either is enough
};

// Of one output over [0, 1], and no more exactly than `control` asks.
Real integrate_unit(const char* name, const Callback& integrand, const Control& control);

// The derivatives of an order at some points, which lie end to end, by some of the inputs. For each point and
// output they have an axis for each order.
using Foreign = std::function<std::vector<double>(int order, const std::vector<double>& points,
                                                  const std::vector<Index>& by)>;

// `identity` tells the function from all others.
Reals call_foreign(const char* name, const Foreign& foreign, const std::vector<double>& identity,
                   const Reals& x, Index output_count);

struct Event {
  double direction;  // in which its function must pass 0, or 0 for both
  Index terminal;    // the count at which it ends the solution, or 0
  Index capacity;    // how many of its occurrences are given
};

struct OdeOptions {
  double relative;
  std::vector<double> absolute;  // for each state
  double longest_step;
  std::vector<Event> events;
};

// The callback takes t and y, and gives y′ and then the function of each event. `toward` only says which way
// time runs, and times before the start are NaN. The result has y at each time. If there are events, there
// follow how many of the times were reached, each event's count, and t and y at each event's occurrences. The
// times that a terminal event cuts off have y at that event.
Reals solve_ode(const char* name, const Callback& slope, const Reals& start, const Real& from,
                const Real& toward, const Reals& times, const OdeOptions& options);

}  // namespace tmbpy::solve
