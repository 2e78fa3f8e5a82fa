// The operations on matrices. Each is a class in a file of its own, and is registered by its line here.
#pragma once

#include "ir/operation.hpp"
#include "numeric/sparse/pattern.hpp"

namespace tmbpy::operations {

using dense::Array;

Expression operator*(Expression a, Expression b);
Expression transposed(Expression a);
// A matrix times a number, and Σ a(i, j) b(i, j).
Expression scaled(Expression number, Expression a);
Expression inner(Expression a, Expression b);
Expression identity_like(Expression a);
// The lower triangle, and that with half of its diagonal: half(S) + half(S)ᵀ = S for a symmetric S.
Expression lower(Expression a);
Expression half(Expression a);

// It keeps a dense::LuFactor for the operations below, which take the derivative upon themselves.
Expression lu_factor(Expression a);
// a⁻¹ b and a⁻ᵀ b.
Expression solve(Expression a, Expression b);
Expression solve_transposed(Expression a, Expression b);
// The sign of det a, and log |det a|.
Expressions determinant(Expression a);
Expression exponential(Expression a);
// The discrete Fourier transform, without scaling, of a column of real parts beside one of imaginary parts.
Expression fourier(Expression parts, bool is_inverse);

// These read only the lower triangle of their last argument. First b l⁻¹ and b l⁻ᵀ.
Expression divide_by_lower(Expression b, Expression l);
Expression divide_by_transposed(Expression b, Expression l);
Expression cholesky(Expression a);
// The inverse of a positive definite matrix, and its log determinant.
Expressions positive_inverse(Expression a);

// Of a positive definite matrix, from the column of its entries on this pattern.
std::shared_ptr<const Operation> sparse_log_determinant(SymmetricPattern pattern);

}  // namespace tmbpy::operations
