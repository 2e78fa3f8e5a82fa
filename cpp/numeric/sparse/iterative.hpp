// Stands in for a factor that fills in, as that of wide crossed effects does.
#pragma once

#include "numeric/sparse/cholesky.hpp"

namespace tmbpy {

// Its solves are exact, by conjugate gradients, or else NaN. Its log determinant is Bethe's, which leaves out
// only what the cycles of the pattern add, and its inverse subset is the derivative of that. It fails where
// belief propagation does not settle. It has no root, and no inverse forms. The pattern must outlive it.
std::unique_ptr<Cholesky> iterative_factor(const SymmetricPattern& pattern);

}  // namespace tmbpy
