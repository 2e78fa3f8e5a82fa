// Dense algebra on doubles, of any size. Work is cut into pieces by its size alone, so that no result depends
// on the number of threads.
#pragma once

#include "numeric/lanes/dense.hpp"

namespace tmbpy::dense {

// Whether BLAS would be faster than the kernels.
inline bool is_large(const Product& product) {
  constexpr Index least_side = 24, least_work = 20'000'000;  // or it cannot repay packing its operands
  return product.depth >= least_side && product.columns >= least_side &&
         product.rows * product.columns * product.depth > least_work;
}

// c += product. Either the rows or the columns of its b must be adjacent.
void add_product(const Product& product, Panel c, int threads = 1);

// Overwrites the first `width` columns of a symmetric matrix's lower triangle with those of its Cholesky
// factor, and returns how many had a valid pivot. What lies above the diagonal is spoilt.
Index factor_columns(Index rows, Index width, Panel a, int threads = 1);

// Takahashi's recursion by blocks. Given those columns of the factor, and both triangles of the inverse
// beyond row and column `width`, it fills the rest of the inverse.
void invert_columns(Index rows, Index width, ConstPanel factor, Panel inverse, int threads = 1);

// x ← x L⁻ᵀ and x ← x L⁻¹, for a lower triangular L of the given width.
void divide_by_transposed(Index rows, Index width, Panel x, ConstPanel lower, int threads = 1);
void divide_by_lower(Index rows, Index width, Panel x, ConstPanel lower, int threads = 1);

// Copies the lower triangle to the upper.
void mirror(Index size, Panel a);

}  // namespace tmbpy::dense
