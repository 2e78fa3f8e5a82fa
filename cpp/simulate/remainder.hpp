// Whether the densities are the whole of the model. Each function refuses if they are not.
#pragma once

#include "simulate/solver.hpp"

namespace tmbpy::simulation {

// The objective may also hold the Jacobians of first arguments, penalties on what is not drawn, and the
// likelihood of what is given.
void check_remainder(const Trace& trace, const Solver& solver);

// At the trace's present values, the model must go the way that it went when it was recorded.
void check_course(const Trace& trace);

// No observation may be a constant. `mapped` holds the values of the parameters that map fixes.
void check_constants(const Trace& trace, const Numbers& mapped);

}  // namespace tmbpy::simulation
