// The algebra of a quasi-Newton search. A `model` is a whole symmetric matrix, positive definite but for
// rounding.
#pragma once

#include <vector>

#include "tmbpy/api.hpp"

namespace tmbpy::dense {

// Levenberg's step for gradientᵀs + sᵀ model s / 2 in the `free` entries, damped until no |s| is much more
// than its axis. Without axes it is Newton's step.
TMBPY_API std::vector<double> damped_step(const double* model, const std::vector<double>& gradient,
                                          const std::vector<bool>& free, const std::vector<double>& axes);

// BFGS's update for a `step` that changed the gradient by `change`. What the model keeps is multiplied by
// `size`. Nothing is done if that would leave the model without a positive diagonal.
TMBPY_API void learn_secant(double* model, const std::vector<double>& step, const std::vector<double>& change,
                            double size);

}  // namespace tmbpy::dense
