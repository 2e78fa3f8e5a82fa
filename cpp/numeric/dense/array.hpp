// Matrices of doubles as values, so that derivatives can be written as their algebra.
#pragma once

#include <vector>

#include "numeric/dense/dense.hpp"

namespace tmbpy::dense {

// Column-major. A "packed" matrix is a lower triangle, by columns.
struct Array {
  Index rows = 0, columns = 0;
  std::vector<double> values;

  Array() = default;
  Array(Index rows, Index columns) : rows(rows), columns(columns), values(rows * columns) {}
  Array(Index rows, Index columns, const double* from)
      : rows(rows), columns(columns), values(from, from + rows * columns) {}

  double& operator()(Index i, Index j) { return values[i + j * rows]; }
  double operator()(Index i, Index j) const { return values[i + j * rows]; }
  Panel panel() { return {values.data(), rows}; }
  ConstPanel panel() const { return {values.data(), rows}; }
  // Returns the end of what it wrote, as do pack() and fold().
  double* copy_to(double* to) const;
};

Array identity(Index size);
Array transposed(const Array& a);
Array operator*(const Array& a, const Array& b);
Array operator*(double factor, Array a);
Array operator+(Array a, const Array& b);
Array operator-(Array a, const Array& b);
// a += factor b.
void add_scaled(Array& a, double factor, const Array& b);
// Σ a(i, j) b(i, j).
double inner(const Array& a, const Array& b);
// a b, where that is known to be symmetric.
Array symmetric_product(const Array& a, const Array& b);

inline Index packed_size(Index size) { return size * (size + 1) / 2; }
Array unpack_lower(Index size, const double* packed);
Array unpack_symmetric(Index size, const double* packed);
double* pack(const Array& a, double* packed);
// The adjoint of unpack_symmetric: each entry below the diagonal gains its mirror image.
double* fold(const Array& a, double* packed);

// P A = L U by LAPACK.
class LuFactor {
 public:
  LuFactor() = default;
  explicit LuFactor(Array a);

  // Both are NaN if the matrix is singular.
  Array solve(Array b) const { return solve(std::move(b), "N"); }
  Array solve_transposed(Array b) const { return solve(std::move(b), "T"); }
  double determinant_sign() const;
  double log_abs_determinant() const;

 private:
  Array solve(Array b, const char* transpose) const;

  Array factors_;
  std::vector<int> pivots_;
  int status_ = 0;
};

}  // namespace tmbpy::dense
