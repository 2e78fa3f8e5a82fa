// Where a Python model applies a density. An ordinary run just evaluates it. A trace keeps it as a site, and
// a run for one-step residuals puts an indicator on each observation.
#pragma once

#include "frontends/python/run.hpp"
#include "record/guards.hpp"
#include "record/nest.hpp"
#include "simulate/trace.hpp"
#include "tmbpy/catalogue.hpp"
#include "tmbpy/gaussian.hpp"

namespace tmbpy::python {

// Observations are variables in a trace, and the model may steer by them all the same.
inline bool is_tracing() { return simulation::Tracer::active() != nullptr; }
// For tests of missing values, whose answer neither a draw nor a one-step prediction changes.
Real as_observed(const Real& x);
// Whether a result must be recorded so that it follows x. In a trace, only what is drawn will move, and the
// variables of a solver.
inline bool may_move(const Real& x) {
  return is_tracing() && !is_nested(x) ? x.depends_on_random_effects() : x.depends_on_parameters();
}
// So that a mean of 0 or a scale of 1 need not be applied to each of many draws.
inline bool is_always(const Real& x, double value) {
  return x.value() == value && !x.depends_on_parameters() && !can_fail(x);
}
// For one draw that the model makes itself.
inline stats::Generator next_stream() { return stats::Generator(current_run().context.next_seed()); }
// A likelihood must not depend on a draw. One that does is not finite, and the sampler gets the blame.
inline Real withheld_draw() { return sqrt(Real(-1)); }
// Hands the sites to the recording, when the model has returned.
void finish_trace();

// Unless this holds, an elementwise density need not go through watch_density(), and must not.
bool watches_densities();

// Each gives the log density.
Real watch_density(const stats::Entry& density, const Real* arguments);
Real watch_gaussian(const linalg::Gaussian& gaussian, const linalg::Vector& x, const linalg::Vector& mean);
Real watch_vector(const stats::VectorFamily& family, const std::vector<Real>& x,
                  const std::vector<Real>& parameters);

}  // namespace tmbpy::python
