// Gaussians from matrices that must be symmetric.
#pragma once

#include "tmbpy/gaussian.hpp"

namespace tmbpy::linalg {

// Both fail if the matrix is not symmetric at the present parameters. In a recording, the density is NaN at
// any others where it is not.
TMBPY_API Gaussian with_symmetric_covariance(Matrix covariance);
TMBPY_API Gaussian with_symmetric_precision(const SparseMatrix& precision, int power, bool normalize);

}  // namespace tmbpy::linalg
