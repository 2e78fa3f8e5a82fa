// Factors a dense positive definite H through a sparse, indefinite K. The first rows of K are those of H. The
// rest are pairs of an unknown and its multiplier, whose elimination leaves H (see plan/lifting.hpp).
#pragma once

#include "numeric/sparse/cholesky.hpp"

namespace tmbpy {

// Its factors take vectors and values of K's size, and give the determinant of H. They fail unless H is
// positive definite. The pattern must outlive the plan.
std::shared_ptr<const CholeskyPlan> analyze_saddle(const SymmetricPattern& pattern, Index pair_count);
// The same, or a faster one with the same meaning where the pairs are few.
std::shared_ptr<const CholeskyPlan> analyze_lifted(const SymmetricPattern& pattern, Index pair_count);

// Cholesky::inverse_form() by a whole solve.
double form_by_solving(Cholesky& factor, Index size, Index count, const std::int32_t* rows,
                       const double* values);

}  // namespace tmbpy
