// The runtime's decompositions, with Eigen's signs and orders in place of LAPACK's. Those are taken from what
// Eigen gives for the plain values at the point being recorded, and are then followed, as in TMB.
#pragma once

#include "tmbpy/decompositions.hpp"

namespace tmbpy::tmb {

TMBPY_API linalg::Eigensystem guided_symmetric_eigen(const linalg::Matrix& a, bool wants_vectors);
TMBPY_API linalg::SingularValues guided_singular_values(const linalg::Matrix& a, bool wants_vectors);
TMBPY_API linalg::ComplexEigensystem guided_general_eigen(const linalg::Matrix& a, bool wants_vectors);

}  // namespace tmbpy::tmb
