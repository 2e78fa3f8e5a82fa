// What the decompositions share: finding repeated values, and differentiating beside them.
//
// Away from the point, equal values part. So the real decompositions are differentiated as A V = V B, where
// the symmetric B has a block for each set of equal values, and each of those is the mean of its block's
// diagonal. That is a smooth function of A, as derivatives of the third order need.
#pragma once

#include "library/operations/decompositions.hpp"

namespace tmbpy::operations {

// Eigenvalues or singular values count as equal if they differ by less than this share of the largest.
inline constexpr double resolution = 1e-12;

struct Repeats {
  // From one column of values, or two with their imaginary parts.
  explicit Repeats(const Array& values);

  // For each value, the first that equals it, and how many do. Values that crowd together by degrees, as the
  // smallest of a smooth kernel's do, are not repeats.
  std::vector<Index> firsts, sizes;
  double count = 0;
};

// The first results of a real decomposition. `blocks` is B, `same` has 1 within its blocks, `means` gives the
// values from its diagonal, `health` has NaN for each value whose vectors jump and else 1, and `found` is the
// number of repeats.
struct Spectrum {
  enum { blocks, same, means, health, found, count };
};

// Sets those from the sorted values. If more repeat than are lasting, it moves them a little apart, so that a
// symmetric function of them has its curvature. A singular value of 0 repeats its own negative.
void set_spectrum(Array values, bool are_singular, double lasting, Result* y);

// The values, and the vectors with NaN where they jump.
Expression values_of(const Expressions& y);
Expression healthy(Expression vectors, const Expressions& y);

// The X of X B + sign B X = R, where B is diagonal at the point. It is 0 where that has no solution.
Expression divide_by_blocks(Expression r, Expression b, int sign);

}  // namespace tmbpy::operations
