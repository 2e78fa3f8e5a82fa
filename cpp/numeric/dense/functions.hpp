// Equations and functions of a matrix, from its Schur form. None needs its eigenvalues to be distinct.
#pragma once

#include "numeric/dense/spectral.hpp"

namespace tmbpy::dense {

// The X of A X + X Bᵀ = C, or of Aᵀ X + X B = C. It is NaN where A and -B share an eigenvalue.
Array solve_sylvester(const Schur& a, const Schur& b, const Array& c, bool transposed);

// The principal root and logarithm, which are NaN where they are not real. With directions, the logarithm's
// derivative along each of them in turn.
Array square_root(const Array& a);
Array logarithm(const Schur& a, const std::vector<const Array*>& directions);

}  // namespace tmbpy::dense
