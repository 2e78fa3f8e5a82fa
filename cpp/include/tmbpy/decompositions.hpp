// Decompositions, functions of matrices, sparse solvers, transforms and look-ups on Real.
//
// As in linalg.hpp, what is undefined is NaN, and every recording stays right at other parameter values.
// Orders and signs are LAPACK's.
#pragma once

#include <optional>

#include "tmbpy/linalg.hpp"

namespace tmbpy::linalg {

// The vectors of values that are equal at one point, and not for all parameters, are NaN there.
struct Eigensystem {
  Matrix values, vectors;  // a column, and one column for each value
};
// Of the lower triangle. The values ascend. SciPy's default method differs from NumPy's in its signs.
TMBPY_API Eigensystem symmetric_eigen(const Matrix& a, bool as_scipy = false);

struct ComplexEigensystem {
  Eigensystem real, imaginary;
};
TMBPY_API ComplexEigensystem general_eigen(const Matrix& a, bool wants_vectors = true);

// a = u diag(values) vᵀ, with as many descending values as a's shorter side.
struct SingularValues {
  Matrix u, values, v;
};
TMBPY_API SingularValues singular_values(const Matrix& a);

// a = q r, with as many columns of q as a's shorter side.
struct OrthogonalFactors {
  Matrix q, r;
};
TMBPY_API OrthogonalFactors orthogonal_factors(const Matrix& a);
// A square orthogonal matrix that begins with these orthonormal columns.
TMBPY_API Matrix completed(const Matrix& q);

// Singular values count as 0 up to `relative` times the largest, plus `absolute`.
struct PseudoInverse {
  Matrix inverse;
  Real rank;
};
TMBPY_API PseudoInverse pseudo_inverse(const Matrix& a, double relative, double absolute = 0);

// D on the diagonal and L below it, of the L D Lᵀ of a lower triangle, without pivoting. Below a pivot of 0,
// L is 0.
TMBPY_API Matrix ldl(const Matrix& a);
TMBPY_API SparseMatrix ldl(const SparseMatrix& a);

// The X of A X + X B = C.
TMBPY_API Matrix solve_sylvester(const Matrix& a, const Matrix& b, const Matrix& c);
TMBPY_API Matrix sqrtm(const Matrix& a);
TMBPY_API Matrix logm(const Matrix& a);

// Unlike exp(slogdet), it has its derivatives at a singular matrix too.
TMBPY_API Real determinant(const Matrix& a);

// a⁻¹ b, the determinant and exp(a) b, for any square a.
TMBPY_API Matrix solve(const SparseMatrix& a, Matrix b);
TMBPY_API SparseMatrix solve(const SparseMatrix& a, const SparseMatrix& b);
TMBPY_API SignedLogarithm slogdet(const SparseMatrix& a);
TMBPY_API Matrix expm_multiply(const SparseMatrix& a, const Matrix& b);

// The discrete Fourier transform, in place, without scaling.
TMBPY_API void fourier(Vector& real, Vector& imaginary, bool inverse);

// Numbers that are read at places which depend on parameters. If they are data, a reading takes a time that
// does not grow with their count, or only as its logarithm.
class TMBPY_API Table {
 public:
  explicit Table(Vector entries);

  // At a whole position, or NaN if there is none such.
  Real operator[](const Real& position) const;
  // How many of the entries, which ascend, lie below x, or at it too. NaN lies above all.
  Real count_below(const Real& x, bool or_equal) const;

 private:
  double number() const;  // among the tables of data, or -1

  Vector entries_;
  mutable std::optional<double> number_;
};

// `value`, or NaN where the mask is not 0. Messages then say that `what` is NaN.
TMBPY_API Real nan_where(const Real& mask, const Real& value, const char* what);

}  // namespace tmbpy::linalg
