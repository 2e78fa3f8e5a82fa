// Searches for a root or a minimum, on plain numbers. Each goes on to the precision of its function, whatever
// tolerance the user gave, so that its result is smooth in the parameters.
#pragma once

#include "solve/solver.hpp"

namespace tmbpy::solve {

using Point = std::vector<double>;

// n equations in n variables.
struct System {
  Probe residuals;  // those of a minimum are its gradient
  Probe slopes;     // the residuals again, and their Jacobian by columns
  Probe objective;  // of a minimum
};

Trouble search_between(System& system, double from, double to, double& root);
void iterate(System& system, Point& x);
Trouble search_root(System& system, Point& x);

// The best of a grid.
double search_grid(System& system, double lower, double upper);
Trouble search_minimum(System& system, const Point& lower, const Point& upper, Point& x);

// Moves one variable to a minimum nearby that is a kink, as a hockey stick's is. Gives which of the modes of
// solve/switches.hpp changes there, or -1 if there is no such place.
Index search_kink(System& system, Probe& modes, double lower, double upper, double& x);

}  // namespace tmbpy::solve
