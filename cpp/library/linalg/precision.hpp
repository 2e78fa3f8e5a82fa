// A sparse symmetric matrix of Reals in the form that the sparse factorisation takes.
#pragma once

#include "numeric/sparse/cholesky.hpp"
#include "tmbpy/linalg.hpp"

namespace tmbpy::linalg {

struct LowerTriangle {
  explicit LowerTriangle(const SparseMatrix& a);

  SymmetricPattern pattern;
  Vector values;
};

// The factorisation at the present values, which is not differentiated.
class NumericFactor {
 public:
  explicit NumericFactor(const LowerTriangle& a);
  // Null unless the matrix is positive definite.
  Cholesky* get() const { return factor_.get(); }

 private:
  std::shared_ptr<const CholeskyPlan> plan_;
  std::unique_ptr<Cholesky> factor_;
};

// The diagonal of the inverse of a positive definite matrix.
Vector inverse_diagonal(const SparseMatrix& a);

}  // namespace tmbpy::linalg
