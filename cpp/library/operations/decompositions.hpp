// The operations of decompositions, and of the functions of a matrix.
#pragma once

#include "library/operations/operations.hpp"

namespace tmbpy::operations {

// a(i, j) b(i, j), in which 0 wins over NaN.
Expression entrywise(Expression a, Expression b);

// D on the diagonal, and below it L, of the L D Lᵀ of a lower triangle.
Expression ldl_factor(Expression a);

// Repeated values. If the parameters cannot part them, their vectors may turn within their space in any way,
// and the derivatives take the way in which they do not. But values that only happen to meet have vectors
// that jump there. These operations are told how many repeats are `lasting`, and give NaN for the vectors of
// repeated values if they find more. Their last result is the number that they found.

// The values and the vectors, from the lower triangle.
Expressions symmetric_eigen(Expression a, Expression lasting, bool as_scipy);
// u, the values and v.
Expressions singular_values(Expression a, Expression lasting, bool may_repeat);

// Of any square matrix. No derivative passes through these: the values, with their imaginary parts in a
// second column; the vectors, each in two such columns; and for each value 1, or NaN if it is not smooth.
Expressions general_eigen(Expression a, Expression lasting);
// One value and its vector with their derivatives, from those results. Both have two columns.
Expressions eigenpair(Expression a, Expression value, Expression vector, Expression health, bool may_repeat);

// q and r, of a matrix that is not wide.
Expressions orthogonal_factor(Expression a);

// With the rank. `cutoffs` holds the share of the largest singular value, and the number to add to that, at
// or below which one counts as 0.
Expressions pseudo_inverse(Expression a, Expression cutoffs);

// The X of A X + X Bᵀ = C.
Expression solve_sylvester(Expression a, Expression b, Expression c);
Expression square_root(Expression a);
Expression logarithm(Expression a);

// det A = sign × exp(log_abs) × det(rest), where `rest` has three rows. All three are smooth where A is
// singular. They come in that order.
inline constexpr Index rest_size = 3;
Expressions reduced_determinant(Expression a);

}  // namespace tmbpy::operations
