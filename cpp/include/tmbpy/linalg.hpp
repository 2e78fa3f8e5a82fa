// Dense and sparse matrix algebra on Real.
//
// Sizes that do not match are errors. Where a result is undefined, as the inverse of a singular matrix is, it
// is not finite, so that an optimiser can back off. Every recording stays right at other parameter values.
#pragma once

#include <vector>

#include "tmbpy/real.hpp"

namespace tmbpy {
struct Input;
}

namespace tmbpy::linalg {

using Vector = std::vector<Real>;

// Column-major. A vector is a matrix of one column.
struct TMBPY_API Matrix {
  Index rows = 0, columns = 0;
  Vector values;

  Matrix() = default;
  Matrix(Index rows, Index columns);  // of zeros
  Matrix(Index rows, Index columns, Vector values);

  Real& operator()(Index i, Index j) { return values[static_cast<std::size_t>(i + j * rows)]; }
  const Real& operator()(Index i, Index j) const { return values[static_cast<std::size_t>(i + j * rows)]; }
};

// Compressed by columns. A symmetric matrix holds both of its triangles.
struct SparseMatrix {
  Index rows = 0, columns = 0;
  std::vector<Index> starts{0};  // where each column begins in `indices` and `values`
  std::vector<Index> indices;    // rows, ascending within a column, without repeats
  Vector values;

  // `visit` takes the row, the column and the value, column by column.
  template <class Visit>
  void for_each_entry(Visit visit) const {
    for (Index j = 0; j < columns; ++j)
      for (Index p = starts[j]; p < starts[j + 1]; ++p) visit(indices[p], j, values[p]);
  }
  // Null unless that entry is stored.
  const Real* find(Index row, Index column) const;
};

struct Triplet {
  Index row, column;
  Real value;
};

TMBPY_API Matrix identity(Index size);
TMBPY_API Matrix to_dense(const SparseMatrix& a);
// Drops the entries that are zero whatever the parameters.
TMBPY_API SparseMatrix to_sparse(const Matrix& a);
// Of data whose kind is sparse.
TMBPY_API SparseMatrix to_sparse(const Input& data);
// Repeated positions are summed.
TMBPY_API SparseMatrix from_triplets(Index rows, Index columns, const std::vector<Triplet>& entries);

// With the lower triangle mirrored in place of the upper.
TMBPY_API Matrix symmetric_from_lower(Matrix a);
TMBPY_API Matrix transpose(const Matrix& a);
TMBPY_API SparseMatrix transpose(const SparseMatrix& a);

TMBPY_API SparseMatrix add(const SparseMatrix& a, const SparseMatrix& b);
TMBPY_API SparseMatrix subtract(const SparseMatrix& a, const SparseMatrix& b);
TMBPY_API SparseMatrix multiply_elements(const SparseMatrix& a, const SparseMatrix& b);
TMBPY_API SparseMatrix scale(SparseMatrix a, const Real& factor);

TMBPY_API Matrix multiply(const Matrix& a, const Matrix& b);
TMBPY_API Matrix multiply(const SparseMatrix& a, const Matrix& b);
TMBPY_API Matrix multiply(const Matrix& a, const SparseMatrix& b);
TMBPY_API SparseMatrix multiply(const SparseMatrix& a, const SparseMatrix& b);

TMBPY_API Matrix kronecker(const Matrix& a, const Matrix& b);
TMBPY_API SparseMatrix kronecker(const SparseMatrix& a, const SparseMatrix& b);

// a⁻¹ b, for any square a. It is linear in b on the tape.
TMBPY_API Matrix solve(const Matrix& a, const Matrix& b);
TMBPY_API Matrix inverse(const Matrix& a);
// The same for a triangular a, whose other triangle is not read.
TMBPY_API Matrix solve_triangular(const Matrix& a, Matrix b, bool lower);

struct SignedLogarithm {
  Real sign, log_abs;
};
// The determinant of any square matrix.
TMBPY_API SignedLogarithm slogdet(const Matrix& a);

TMBPY_API Matrix expm(const Matrix& a);

// These take a symmetric positive definite matrix, and read only its lower triangle.
struct PositiveInverse {
  Matrix inverse;
  Real log_determinant;  // of the matrix that was inverted
};
TMBPY_API Matrix cholesky(const Matrix& a);  // the lower factor
TMBPY_API PositiveInverse positive_inverse(const Matrix& a);
TMBPY_API Real log_determinant(const SparseMatrix& a);

}  // namespace tmbpy::linalg
