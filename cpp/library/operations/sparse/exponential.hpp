// exp(A) b for a sparse A, by products with A alone.
#pragma once

#include "library/operations/sparse/square.hpp"

namespace tmbpy::sparse {

// The time grows with the norm of A less a multiple of the identity. Beyond this, the results are NaN.
inline constexpr double largest_exponent = 1e5;

// With directions, which lie on the same pattern, exp(A) stands for its derivative along each in turn.
class Exponential {
 public:
  Exponential(const SquarePattern& pattern, const double* values, std::vector<const double*> directions);

  // exp(A) b, or exp(A)ᵀ b.
  dense::Array apply(const dense::Array& b, bool transposed) const;
  // The gradient of Σ w × exp(A) b by the entries of A.
  dense::Array gradient(const dense::Array& w, const dense::Array& b) const;

 private:
  // Column k of a series is its derivative along the directions whose bits are set in k.
  using Series = dense::Array;

  Series start(const dense::Array& b, Index column) const;
  void multiply(const Series& x, bool transposed, int term, Series& y) const;
  Series step(Series x, bool transposed, std::vector<Series>* terms = nullptr) const;

  const SquarePattern& pattern_;
  const double* values_;
  std::vector<const double*> directions_;
  double shift_ = 0, growth_ = 1;  // exp(A) = (growth × exp((A - shift) / steps))^steps
  int steps_ = 1, terms_ = 0;
};

}  // namespace tmbpy::sparse
